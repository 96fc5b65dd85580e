-- Runs a health check as Argo CD does by default: with the base and table libraries, and no methods on strings.
-- Its argument is the check's path. It reads the object, as a Lua expression, and prints the status and the message.
local check = assert(loadfile(arg[1]))
local object = assert(loadstring("return " .. io.read("*a")))()

getmetatable("").__index = nil
setfenv(check, { obj = object, ipairs = ipairs, pairs = pairs, tostring = tostring, type = type, table = table })
local health = check()
print(health.status .. " " .. health.message)
