<?xml version='1.0'?>
<stream>
<repo-list>
<repo alias="updates" name="updates" type="rpm-md" priority="99" enabled="1" autorefresh="0" gpgcheck="0" repo_gpgcheck="0" pkg_gpgcheck="0">
<url>file:/srv/updates</url>
</repo>
<repo alias="vendor" name="vendor" type="rpm-md" priority="99" enabled="1" autorefresh="0" gpgcheck="0" repo_gpgcheck="0" pkg_gpgcheck="0">
<url>file:/srv/vendor</url>
</repo>
</repo-list>
</stream>
