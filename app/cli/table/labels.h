/* Matching what people type in a cell to the name or the value that they mean. */
#ifndef CLI_TABLE_LABELS_H
#define CLI_TABLE_LABELS_H

#include "cli/table/reader.h"

cli_cell cli_cell_of(const char *text);

/* Whether the cell holds only white space. */
bool cli_is_blank(cli_cell cell);

/* Whether the two are equal but for case, Unicode form, padding, and the choice among spaces,
 * hyphens and underscores between words. */
bool cli_same_name(cli_cell cell, const char *name);

/* Reads a decimal number such as -1.5e3. Says whether the cell is one and nothing else. */
bool cli_match_number(cli_cell cell, double *value);

/* Reads true/false, yes/no, y/n, t/f, on/off, 1/0 and the like. Says whether the cell is one. */
bool cli_match_boolean(cli_cell cell, bool *value);

/* Finds the choice that the cell spells exactly, else the only one that has the same name or is
 * the same number. Says whether there is one. */
bool cli_match_choice(cli_cell cell, const char *const *choices, size_t count, size_t *index);

#endif
