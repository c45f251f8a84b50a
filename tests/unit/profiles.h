/* A tiny model that takes text, and a few labelled examples to fit profiles to. */
#ifndef TESTS_PROFILES_H
#define TESTS_PROFILES_H

#include "support.h"

extern saker_model *profile_model;
extern saker_schema *profile_schema;

/* The setup and teardown of a group of tests, which runs in a scratch folder. */
int start_profile_tests(void **state);
int end_profile_tests(void **state);

saker_status fit_profile(saker_fit_options options, saker_profile **profile, saker_error *error);

/* Decides one text with conformal sets, in a decider of its own. */
saker_status use_profile(const saker_profile *profile, saker_error *error);

#endif
