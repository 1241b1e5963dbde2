#include "input/ordering_type.h"

#include <ctype.h>

#include "column/batch.h"
#include "column/text/numeral.h"
#include "format/text/types/facts.h"
#include "format/text/types/local.h"

typedef struct {
    uint64_t all, numbers, padded, instants, wall_clocks; /* `padded` counts numbers such as 007. */
    uint64_t codes; /* Values of hexadecimal digits that are as long as the first value. */
    size_t first_size;
    bool has_time, has_nanos;
} value_counts;

static const col_field *doubtful_field(const col_field *table, const char *path, const col_field *input) {
    const col_field *stored = table ? col_field_at_path(table, path, NULL) : NULL;
    const col_field *field = col_field_at_path(input, path, NULL);
    if (!field || (stored && !stored->untyped)) return NULL;
    return field->kind == COL_STRING && field->inferred && field->values.from_text && field->values.any ? field : NULL;
}

bool ordering_type_is_in_doubt(const col_field *table, text_list ordering, const col_field *input) {
    for (size_t i = 0; i < ordering.count; i++) {
        if (doubtful_field(table, ordering.at[i], input)) return true;
    }
    return false;
}

static bool is_hexadecimal(span text) {
    for (size_t i = 0; i < text.size; i++) {
        if (!isxdigit(text.at[i])) return false;
    }
    return true;
}

static void count_value(value_counts *counts, span text) {
    numeral number;
    local_moment local;
    if (!counts->all++) counts->first_size = text.size;
    counts->codes += text.size == counts->first_size && is_hexadecimal(text);

    if (numeral_scan(text, &number)) {
        ++*(facts_is_identifier(text) ? &counts->padded : &counts->numbers);
    } else if (parse_iso_moment(text, &local.moment) || local_moment_parse(text, true, &local) ||
               local_moment_parse(text, false, &local)) {
        ++*(local.moment.has_zone ? &counts->instants : &counts->wall_clocks);
        counts->has_time |= local.moment.has_time;
        counts->has_nanos |= local.moment.nanos % 1000 != 0;
    }
}

static void count_column(value_counts *counts, const col_array *values) {
    for (size_t row = 0; row < values->length; row++) {
        if (!col_is_null(values, row)) count_value(counts, local_trim(col_bytes_at(values, row)));
    }
}

/* Whether at least half of the values are `alike`, but not all. If all are, the column is text for another reason, such
 * as quotes around every number. */
static bool has_few_exceptions(const value_counts *counts, uint64_t alike) {
    return alike < counts->all && 2 * alike >= counts->all;
}

/* Codes of one width sort rightly as text, and so do nanoseconds, which a timestamp would refuse. */
static void choose_type(const value_counts *counts, col_field *field) {
    bool has_instants = counts->instants >= counts->wall_clocks;
    if (counts->codes == counts->all || counts->has_nanos) return;

    if (has_few_exceptions(counts, counts->numbers)) {
        field->kind = COL_INT64; /* It is inferred, so it widens for fractions. */
    } else if (has_few_exceptions(counts, has_instants ? counts->instants : counts->wall_clocks)) {
        field->kind = counts->has_time ? COL_TIMESTAMP : COL_DATE;
        field->unit = COL_MICROS;
        field->utc = has_instants;
    }
}

parka_status ordering_type_choose(arena *a, const col_field *table, text_list ordering, col_source *source,
                                  col_field *out, parka_error *err) {
    value_counts *counts;
    TRY(ARENA_NEW(a, counts, ordering.count + 1, err));
    for (bool more = true; more;) {
        col_array batch = {0};
        parka_status rc = source->next(source, &batch, err);
        more = !rc && batch.length;
        for (size_t i = 0; more && i < ordering.count; i++) {
            if (doubtful_field(table, ordering.at[i], source->schema))
                count_column(&counts[i], col_at_path(&batch, ordering.at[i]));
        }
        col_clear(&batch);
        TRY(rc);
    }

    TRY(col_field_copy(a, source->schema, out, err));
    for (size_t i = 0; i < ordering.count; i++) {
        if (counts[i].all) choose_type(&counts[i], (col_field *)col_field_at_path(out, ordering.at[i], NULL));
    }
    return PARKA_OK;
}
