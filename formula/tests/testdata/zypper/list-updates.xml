<?xml version='1.0'?>
<stream>
<message type="info">Loading repository data...</message>
<message type="info">Reading installed packages...</message>
<update-status version="0.6">
<update-list>
<update kind="package" name="a-package-with-a-very-long-name-that-wraps-the-columns" edition="1.0.20250101git0123456789-1.el9" arch="noarch" edition-old="1.0.20240101git0123456789-1.el9"><summary>test</summary><description>test</description><license/><source url="file:/srv/updates" alias="updates"/></update><update kind="package" name="curl" edition="1:3.4.2-1.el9" arch="noarch" edition-old="1:3.4.0-2.el9"><summary>test</summary><description>test</description><license/><source url="file:/srv/updates" alias="updates"/></update><update kind="package" name="kernel-core" edition="5.14.0-4.el9" arch="x86_64" edition-old="5.14.0-3.el9"><summary>test</summary><description>test</description><license/><source url="file:/srv/updates" alias="updates"/></update><update kind="package" name="plain" edition="2-1" arch="noarch" edition-old="1-1"><summary>test</summary><description>test</description><license/><source url="file:/srv/updates" alias="updates"/></update><update kind="package" name="agent" edition="2-1" arch="noarch" edition-old="1-1"><summary>test</summary><description>test</description><license/><source url="file:/srv/vendor" alias="vendor"/></update></update-list>
</update-status>
</stream>
