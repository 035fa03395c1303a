/* Weakens the verifier on purpose, in a program that is linked with --wrap=rule_break. */
#pragma once

#include "verify/rules.h"

/* Breaking this rule has no effect. */
extern enum rule waived_rule;

/* By its name in rules.h. RULE_NONE if there is no such rule. */
enum rule rule_named(const char *name);
