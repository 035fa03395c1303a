#include "verify/rules.h"

const char *rule_text(enum rule rule)
{
#define AS_TEXT(name, text) [RULE_##name] = text,
    static const char *const texts[] = { VERIFY_RULES(AS_TEXT) };
    return texts[rule];
}

void rule_break(enum rule *broken, enum rule rule)
{
    if (!*broken) *broken = rule;
}
