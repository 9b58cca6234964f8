#!lua
-- With no flags, Redis refuses it whenever it would refuse a write.
return 1
