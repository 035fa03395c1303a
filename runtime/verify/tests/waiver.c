#include "waiver.h"

#include <string.h>

enum rule waived_rule;

void __real_rule_break(enum rule *broken, enum rule rule);
void __wrap_rule_break(enum rule *broken, enum rule rule);
void __wrap_rule_break(enum rule *broken, enum rule rule)
{
    if (rule != waived_rule) __real_rule_break(broken, rule);
}

enum rule rule_named(const char *name)
{
#define AS_NAME(name, text) [RULE_##name] = #name,
    static const char *const names[] = { VERIFY_RULES(AS_NAME) };
    enum rule rule = RULE_COUNT - 1;
    while (rule && strcmp(names[rule], name) != 0) rule--;
    return rule;
}
