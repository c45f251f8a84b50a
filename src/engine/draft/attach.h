/* Giving a model its drafter, which then belongs to it. */
#ifndef SK_ENGINE_DRAFT_ATTACH_H
#define SK_ENGINE_DRAFT_ATTACH_H

#include "engine/model.h"

/* Takes `smaller` over, even if its vocabulary is refused. */
saker_status sk_attach_draft_model(saker_model *model, saker_model *smaller, saker_error *error);

saker_status sk_attach_mtp(saker_model *model, saker_error *error);

#endif
