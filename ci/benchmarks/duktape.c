/* A JavaScript engine: closures, properties, sorting and JSON. */
#include <duktape.h>
#include <stdio.h>

static const char script[] =
    "function counter() { var n = 0; return function (step) { return n = (n * 31 + step) % 1000003; }; }\n"
    "var next = counter(), items = [], groups = {}, composite = [], primes = 0;\n"
    "for (var i = 0; i < 30000; i++) items.push({ key: next(i), name: 'item' + next(7) % 997 });\n"
    "items.sort(function (a, b) { return a.key - b.key; });\n"
    "JSON.parse(JSON.stringify(items)).forEach(function (item) {\n"
    "    groups[item.name] = (groups[item.name] || 0) + item.key; });\n"
    "for (i = 0; i < 500000; i++) composite.push(false);\n"
    "for (i = 2; i < composite.length; i++)\n"
    "    if (!composite[i]) { primes++; for (var j = i * i; j < composite.length; j += i) composite[j] = "
    "true; }\n"
    "[items[777].key, groups.item42, primes].join(' ')";

int main(void)
{
    duk_context *context = duk_create_heap_default();
    int failed = duk_peval_string(context, script);
    puts(duk_safe_to_string(context, -1));
    return failed;
}
