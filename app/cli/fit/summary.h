/* A fit's report for people: its figures, a reliability plot, and each field. */
#ifndef CLI_FIT_SUMMARY_H
#define CLI_FIT_SUMMARY_H

#include <json.h>

#include "cli/failure.h"

/* `report` is what saker_profile_report gives. */
saker_status cli_print_fit(json_object *report, saker_error *error);

#endif
