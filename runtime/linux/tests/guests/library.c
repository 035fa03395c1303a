/* Built twice, with another ANSWER. */
#ifndef ANSWER
#define ANSWER 0
#endif

int variable = 1;

int answer(int (*callback)(int));
void crash(volatile int *address);

int answer(int (*callback)(int)) { return callback(ANSWER); }
void crash(volatile int *address) { *address = ANSWER; }
