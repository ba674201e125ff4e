<?xml version='1.0'?>
<stream>
<message type="info">Loading repository data...</message>
<message type="info">Reading installed packages...</message>
<install-summary download-size="39011" space-usage-diff="0" packages-to-change="8">
<to-upgrade>
<solvable type="package" name="a-package-with-a-very-long-name-that-wraps-the-columns" edition="1.0.20250101git0123456789-1.el9" arch="noarch" edition-old="1.0.20240101git0123456789-1.el9" arch-old="noarch" summary="test">
<description>test</description></solvable>
<solvable type="package" name="agent" edition="2-1" arch="noarch" edition-old="1-1" arch-old="noarch" summary="test">
<description>test</description></solvable>
<solvable type="package" name="curl" edition="1:3.4.2-1.el9" arch="noarch" edition-old="1:3.4.0-2.el9" arch-old="noarch" summary="test">
<description>test</description></solvable>
<solvable type="package" name="plain" edition="2-1" arch="noarch" edition-old="1-1" arch-old="noarch" summary="test">
<description>test</description></solvable>
</to-upgrade>
<to-install>
<solvable type="package" name="kernel-core" edition="5.14.0-4.el9" arch="x86_64" summary="test">
<description>test</description></solvable>
<solvable type="package" name="newdep" edition="1-1" arch="noarch" summary="test">
<description>test</description></solvable>
<solvable type="package" name="newname" edition="2-1" arch="noarch" summary="test">
<description>test</description></solvable>
</to-install>
<to-remove>
<solvable type="package" name="oldname" edition="1-1" arch="noarch" summary="test">
<description>test</description></solvable>
</to-remove>
</install-summary>
<prompt id="0">
<text>Continue?</text>
<option default="1" value="y" desc="Yes, accept the summary and proceed with installation/removal of packages."/>
<option value="n" desc="No, cancel the operation."/>
<option value="v" desc="Toggle display of package versions."/>
<option value="a" desc="Toggle display of package architectures."/>
<option value="r" desc="Toggle display of repositories from which the packages will be installed."/>
<option value="m" desc="Toggle display of package vendor names."/>
<option value="d" desc="Toggle between showing all details and as few details as possible."/>
<option value="g" desc="View the summary in pager."/>
</prompt>
<progress id="fileconflict-check" name="Checking for file conflicts:"/>
<progress id="fileconflict-check" name="Checking for file conflicts:" value="0"/>
<progress id="fileconflict-check" name="Checking for file conflicts:" value="6"/>
<progress id="fileconflict-check" name="Checking for file conflicts: (1 skipped)" value="6"/>
<progress id="fileconflict-check" name="Checking for file conflicts: (1 skipped)" value="18"/>
<progress id="fileconflict-check" name="Checking for file conflicts: (3 skipped)" value="18"/>
<progress id="fileconflict-check" name="Checking for file conflicts: (3 skipped)" value="31"/>
<progress id="fileconflict-check" name="Checking for file conflicts: (5 skipped)" value="31"/>
<progress id="fileconflict-check" name="Checking for file conflicts: (5 skipped)" value="43"/>
<progress id="fileconflict-check" name="Checking for file conflicts: (7 skipped)" value="43"/>
<progress id="fileconflict-check" name="Checking for file conflicts: (7 skipped)" value="100"/>
<progress id="fileconflict-check" name="Checking for file conflicts: (7 skipped)" done="1"/>
<fileconflict-summary><message type="warning">7 packages had to be excluded from file conflicts check because they are not yet downloaded.</message>
<message type="info">    Note: Checking for file conflicts requires not installed packages to be downloaded in advance in
    order to access their file lists. See option &apos;--download-in-advance / --dry-run --download-only&apos;
    in the zypper manual page for details.</message>
</fileconflict-summary></stream>
