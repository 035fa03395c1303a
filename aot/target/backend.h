/* LLVM's optimiser and code generator. Each thread has a backend of its own. */
#pragma once

#include "aot/lower/module.h"

extern const struct host x86_64_host, aarch64_host;

/* Fills in what a job knows of its host. Call it before any thread starts. */
void backend_describe(struct job *job);

LLVMTargetMachineRef backend_new(const struct job *job);

/* Optimises, checks and compiles a module, as far as the job's options say: to IR, assembly or an object.
 * A crash in LLVM is an error like any other, after which `machine` is a new one. */
rvbox_status backend_compile(struct module *mod, LLVMTargetMachineRef *machine, struct buffer *out);
