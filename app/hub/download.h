/* Downloading files into a snapshot, by way of checked blobs. */
#ifndef HUB_DOWNLOAD_H
#define HUB_DOWNLOAD_H

#include "hub/remote.h"

/* Brings the files named by the keys of the JSON object `names`, in that order. One that the
 * snapshot holds is left alone, unless `options->refresh` is set and its size is wrong. */
saker_status hub_download(hub_http *http, const hub_snapshot *snapshot, json_object *names,
                          const hub_options *options, saker_error *error);

#endif
