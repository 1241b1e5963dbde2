#include "util/message/nearest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { LONGEST_NAME = 127 }; /* The rest of a longer one is not compared. */

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static bool same_letter(char a, char b) { return tolower((unsigned char)a) == tolower((unsigned char)b); }

/* Row i holds the distances from the first i bytes of `a` to each start of `b`. A swap looks two rows back. */
size_t text_distance(const char *a, const char *b) {
    size_t rows[3][LONGEST_NAME + 1] = {0};
    size_t height = strnlen(a, LONGEST_NAME), width = strnlen(b, LONGEST_NAME);
    for (size_t j = 0; j <= width; j++) rows[0][j] = j;

    for (size_t i = 1; i <= height; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= width; j++) {
            row[j] = least(least(above[j], row[j - 1]) + 1, above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            bool is_swap = i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]);
            if (is_swap) row[j] = least(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[height % 3][width];
}

void text_nearest_offer(text_nearest *best, const char *name) {
    if (!name) return;
    size_t distance = text_distance(best->typed, name);
    if (!best->name || distance < best->distance) *best = (text_nearest){best->typed, name, distance};
}
