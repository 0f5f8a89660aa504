"""One package for each host, behind `Host`. Nothing outside them names one."""
