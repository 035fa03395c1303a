/* Counts the lines and words of a file, or of standard input. */
#include <ctype.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    FILE *in = argc > 1 ? fopen(argv[1], "r") : stdin;
    if (!in) {
        perror(argv[1]);
        return 1;
    }
    long lines = 0, words = 0;
    for (int c, previous = ' '; (c = getc(in)) != EOF; previous = c) {
        lines += c == '\n';
        words += isspace(previous) && !isspace(c);
    }
    printf("%ld lines, %ld words\n", lines, words);
    return 0;
}
