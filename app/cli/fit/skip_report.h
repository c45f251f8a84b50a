/* What `fit skip` says of a predictor: its figures, and warnings. */
#ifndef CLI_FIT_SKIP_REPORT_H
#define CLI_FIT_SKIP_REPORT_H

#include "cli/model.h"

/* The predictor comes from a fit, and was saved as `path`. */
saker_status cli_report_predictor(const cli_model *model, const saker_predictor *predictor,
                                  const char *path, bool as_json, saker_error *error);

#endif
