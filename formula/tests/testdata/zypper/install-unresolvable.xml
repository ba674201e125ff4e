<?xml version='1.0'?>
<stream>
<message type="info">Loading repository data...</message>
<message type="info">Reading installed packages...</message>
<message type="info">Resolving package dependencies...</message>
<prompt id="1">
<description>Problem: nothing provides missing needed by stuck-2-1.noarch
 Solution 1: do not install stuck-2-1.noarch
 Solution 2: break stuck-2-1.noarch by ignoring some of its dependencies
</description>
<text>Choose from above solutions by number or cancel</text>
<option value="1" desc="Choose solution 1"/>
<option value="2" desc="Choose solution 2"/>
<option default="1" value="c" desc="Choose no solution and cancel."/>
<option value="d" desc="Toggle show detailed conflict information."/>
</prompt>
</stream>
