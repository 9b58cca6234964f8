#!lua
-- The shebang has no flags, so Redis refuses this script whenever it would refuse a write.
return 1
