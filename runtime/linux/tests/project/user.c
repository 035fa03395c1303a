#include <stdlib.h>

int answer(void);

int main(int argc, char **argv) { return argc != 2 || answer() != strtol(argv[1], NULL, 10); }
