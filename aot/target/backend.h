/* LLVM's optimiser and code generator. Each thread has a backend of its own. */
#pragma once

#include "aot/lower/module.h"

const struct host *host_named(const char *name);

/* Fills in what a job knows of its host. Call it before any thread starts. */
void backend_describe(struct job *job);

LLVMTargetMachineRef backend_new(const struct job *job);

/* Optimises and compiles a module, as far as the job's options say: to IR, assembly or an object. */
rvbox_status backend_compile(struct module *mod, LLVMTargetMachineRef machine, struct buffer *out);

/* Calls `work`. A crash in it is an error like any other, but sets `*crashed`: what it was using is then in
 * no state to be used or freed. */
rvbox_status backend_guard(rvbox_status (*work)(void *), void *argument, bool *crashed);
