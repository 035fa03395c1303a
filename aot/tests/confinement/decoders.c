/* Gives the decoders random instructions. Each that one accepts must look as harmless to LLVM's disassembler.
 */
#include "verify/function.h"

#include <elf.h>
#include <fnmatch.h>
#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>
#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum { TRIES = 1000000, ROOM = 2 * LOOK_AHEAD, START = 16 };

struct sample {
    uint8_t bytes[ROOM];
    char text[256];
    uint32_t length; /* as the decoder has it */
    uint32_t masked; /* the registers that it takes for unchanged */
    uint32_t reach;  /* of an access to the frame */
    bool needs_fpu;
};

/* What LLVM's text may not match, unless it matches the exception. */
struct pattern {
    const char *what, *forbidden, *exception;
    bool is_for_no_fpu;
};

// clang-format off
static const struct pattern x86_patterns[] = {
    { "a reserved register", "[ ,]([re]?[sb]p|[sb]pl)(,|$)", "^lea rsp, \\[rsp", false },
    { "a register of the host's", "[ ,](mm[0-7]|st|[cd]r[0-9]|[cdefgs]s|k[0-7]|zmm[0-9]+)(,|$)", NULL, false },
    { "an address of another form", "\\[", "^(lea|nop)|gs:\\[|ptr \\[(rbp|rsp|rip)( \\+ [248]?\\*?riz)?( [-+] [0-9]+)?]", false },
    { "a host address in a sum", "(^lea .*|gs:)\\[[^]]*[re](sp|bp|ip)", "^lea rsp, \\[rsp", false },
    { "a write to a constant", "^[a-z0-9]+ [a-z]+ ptr \\[rip|^xchg.*rip", "^(cmp|test|bt|i?mul|i?div|nop) ", false },
    { "a use of the FPU", "^v?((add|sub|mul|div|sqrt|min|max|round|u?comi|cmp[a-z_]*)[ps][sd] |cvt|f|stmxcsr)", NULL, true },
    { 0 },
}, arm_patterns[] = {
    { "a reserved register", "^[^[]* [wx](26|27|28|30)(,|$)", "^add x26, x27, w([0-9]|1[0-9]|2[0-59]|zr), uxtw$", false },
    { "the stack pointer", " w?sp(,|$)", "^(add sp, sp, #|mov sp, sp)", false },
    { "an address of another form", " \\[", " \\[(x26|x28|sp)(, #-?[0-9]+)?]$|\\[x27, w[0-9zr]+, uxtw]$", false },
    { "a system instruction", "^(svc|hvc|smc|brk|hlt|mrs|msr|sys|dc|ic|at|tlbi|adrp?|bl?r|bl|eret|pac|aut|stg|ldg)[a-z]* ", NULL, false },
    { "a use of the FPU", "^(b?f|[su]cvt|[su]+q)", "^(fmov|fabs|fneg|fcsel|bfi|bfc|bfxil) ", true },
    { 0 },
};
// clang-format on

static uint32_t next_random(void)
{
    static uint64_t state;
    return (state = state * 6364136223846793005 + 1442695040888963407) >> 32;
}

/* Random prefixes, an escape and an opcode, often with a short displacement from rsp. */
static void draw_x86(uint8_t *at)
{
    /* LLVM, unlike a CPU, takes a prefix as part of the opcode only if it comes last. */
    static const uint8_t others[] = { 0x65, 0x65, 0x67, 0x2e, 0x64 }, choosers[] = { 0x66, 0x66, 0xf2, 0xf3 };
    for (int k = 0; k < 3 && next_random() % 4 == 0; k++) *at++ = others[next_random() % sizeof others];
    for (int k = 0; k < 2 && next_random() % 3 == 0; k++) *at++ = choosers[next_random() % sizeof choosers];
    unsigned escape = next_random() % 7;
    if (escape < 4 && next_random() % 2) *at++ = 0x40 | (next_random() & 15);
    if (escape && escape < 4) *at++ = 0x0f;
    if (escape == 2 || escape == 3) *at++ = escape == 2 ? 0x38 : 0x3a;
    if (escape >= 4) *at++ = escape == 4 ? 0xc5 : 0xc4;
    if (escape > 4) *at++ = (next_random() & 0xe0) | (1 + next_random() % 3);
    if (escape >= 4) *at++ = next_random() | (next_random() % 2 ? 0x78 : 0);
    if (next_random() % 3 == 0) memcpy(at + 1, (uint8_t[]){ 0x44 | (next_random() & 0x38), 0x24, 0 }, 3);
}

static void draw_arm(uint8_t *at)
{
    if (next_random() % 4) return;
    at[0] = at[0] % 32 | 0xe0; /* sp, with no offset */
    at[1] = (at[1] & (next_random() % 2 ? 0x80 : 0)) | 3;
    at[2] &= 0xc0;
}

static bool accepts(const struct decoder *decoder, struct sample *s, bool has_fpu)
{
    static const struct verify_code code = { .memory_size = UINT64_C(1) << 32, .readable_before = INT32_MAX };
    uint32_t landings[ROOM];
    struct step steps[4] = { 0 };
    struct edge edges[ROOM];
    struct check c = { .code = &code,
                       .bytes = s->bytes,
                       .size = LOOK_AHEAD,
                       .at = START,
                       .has_fpu = has_fpu,
                       .masked = 0xffff,
                       .landings = landings,
                       .steps = steps,
                       .edges = edges };
    s->length = decoder->instruction(&c, s->bytes + START);
    s->masked = c.masked;
    s->reach = steps[0].reach;
    return !c.broken && !steps[0].is_table;
}

static unsigned complaints;

static void complain(const struct sample *s, const char *what)
{
    for (unsigned k = 0; k < s->length; k++) print_error("%02x ", s->bytes[START + k]);
    print_error("%s: %s\n", s->text, what);
    assert_true(++complaints < 20);
}

static unsigned number_of(const char *name)
{
    static const char *const low[] = { "a", "c", "d", "b", "sp", "bp", "si", "di" };
    if (*name == 'r' && name[1] <= '9') return strtoul(name + 1, NULL, 10);
    name += *name == 'r' || *name == 'e';
    unsigned r = 7;
    while (r && strncmp(name, low[r], strlen(low[r])) != 0) r--;
    return r;
}

static void check_x86(const struct sample *s)
{
    static const char *const widths[] = { " byte", " word", " dword", " qword", " xmmword", " ymmword" };
    static regex_t first_register;
    regmatch_t match[2];
    if (!first_register.re_nsub)
        regcomp(&first_register, "^[a-z0-9]+ ([re]?([abcd]x|[sd]i)|[abcd][lh]|[sd]il|r[0-9]+[bwd]?)(,|$)",
                REG_EXTENDED);
    bool may_keep = !fnmatch("@(and|pext|test|nop) *", s->text, FNM_EXTMATCH);
    if (!may_keep && !regexec(&first_register, s->text, 2, match, 0) &&
        s->masked >> number_of(s->text + match[1].rm_so) & 1)
        complain(s, "its result still counts as masked");
    for (unsigned k = 0; strstr(s->text, "ptr [rsp]") && strncmp(s->text, "nop", 3) != 0 &&
                         k < sizeof widths / sizeof *widths;
         k++)
        if (strstr(s->text, widths[k]) && s->reach < 1u << k)
            complain(s, "it is wider than the decoder thinks");
}

static void check_arm(const struct sample *s)
{
    const char *operand = strchr(s->text, ' '), *widths = "bhsdq";
    if (!strstr(s->text, "[sp]") || !strncmp(s->text, "prf", 3)) return;
    unsigned width = operand[-1] == 'b'                        ? 1
                     : operand[-1] == 'h'                      ? 2
                     : operand[-1] == 'w' || operand[1] == 'w' ? 4
                     : operand[1] == 'x'                       ? 8
                                                               : 1 << (strchr(widths, operand[1]) - widths);
    if (s->reach < width * (s->text[2] == 'p' ? 2 : 1)) complain(s, "it is wider than the decoder thinks");
}

static void compare(const struct decoder *decoder, LLVMDisasmContextRef llvm, const struct pattern *patterns,
                    void (*draw)(uint8_t *), void (*check)(const struct sample *))
{
    regex_t compiled[8][2];
    for (const struct pattern *p = patterns; p->what; p++) {
        assert_false(regcomp(&compiled[p - patterns][0], p->forbidden, REG_EXTENDED | REG_NOSUB));
        assert_false(regcomp(&compiled[p - patterns][1], p->exception ?: "^$", REG_EXTENDED | REG_NOSUB));
    }
    unsigned compared = complaints = 0;
    for (unsigned n = 0; n < TRIES; n++) {
        struct sample s = { 0 };
        for (unsigned k = 0; k < LOOK_AHEAD / 2; k++) s.bytes[START + k] = next_random();
        draw(s.bytes + START);
        s.needs_fpu = !accepts(decoder, &s, false);
        if (!accepts(decoder, &s, true)) continue;
        /* LLVM takes some prefixes for instructions of their own. */
        size_t length = 0, more;
        do
            length += more =
                LLVMDisasmInstruction(llvm, s.bytes + START + length, LOOK_AHEAD, 0, s.text, sizeof s.text);
        while (more && length < s.length && !strchr(s.text + 1, '\t'));
        if (!more) continue; /* a reserved encoding, on which the CPU traps */
        *strchrnul(s.text, decoder == &x86_64_decoder ? '#' : '/') = 0;
        for (char *end = strchr(s.text, 0); end[-1] == ' ' || end[-1] == '\t';) *--end = 0;
        for (char *at = s.text; (at = strchr(at, '\t'));) *at = ' ';
        memmove(s.text, s.text + 1, sizeof s.text - 1);
        if (length != s.length) complain(&s, "the lengths differ");
        for (const struct pattern *p = patterns; p->what; p++)
            if (!(p->is_for_no_fpu && s.needs_fpu) &&
                !regexec(&compiled[p - patterns][0], s.text, 0, NULL, 0) &&
                regexec(&compiled[p - patterns][1], s.text, 0, NULL, 0))
                complain(&s, p->what);
        check(&s);
        compared++;
    }
    print_message("%u instructions compared\n", compared);
    assert_true(!complaints && compared > TRIES / 40);
    LLVMDisasmDispose(llvm);
}

static void x86_64(__attribute__((unused)) void **state)
{
    LLVMDisasmContextRef llvm = LLVMCreateDisasm("x86_64", NULL, 0, NULL, NULL);
    LLVMSetDisasmOptions(llvm, LLVMDisassembler_Option_AsmPrinterVariant);
    compare(&x86_64_decoder, llvm, x86_patterns, draw_x86, check_x86);
}

static void aarch64(__attribute__((unused)) void **state)
{
    compare(&aarch64_decoder, LLVMCreateDisasmCPUFeatures("aarch64", "", "+all", NULL, 0, NULL, NULL),
            arm_patterns, draw_arm, check_arm);
}

int main(void)
{
    LLVMInitializeAllTargetInfos();
    LLVMInitializeAllTargetMCs();
    LLVMInitializeAllDisassemblers();
    const struct CMUnitTest tests[] = { cmocka_unit_test(x86_64), cmocka_unit_test(aarch64) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
