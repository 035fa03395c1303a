/* A bytecode interpreter: calls, garbage, sorting, strings and arithmetic. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

static const char script[] =
    "local function f(n) if n<2 then return n end return f(n-1)+f(n-2) end print(f(32))\n"
    "local function t(d) if d==0 then return {} end return {t(d-1),t(d-1)} end for i=1,12 do t(15) end\n"
    "local a={} for i=1,150000 do a[i]=(i*7919)%100003 end table.sort(a) print(a[777])\n"
    "local s={} for i=1,100000 do s[#s+1]=string.format('%d:%s',i,tostring(i*3)):gsub('1','xy') end\n"
    "print(#table.concat(s))\n"
    "local x=0.0 for i=1,8000000 do x=x+i*0.5/(i+1) end print(x)";

int main(void)
{
    lua_State *lua = luaL_newstate();
    luaL_openlibs(lua);
    if (!luaL_dostring(lua, script)) return 0;
    puts(lua_tostring(lua, -1));
    return 1;
}
