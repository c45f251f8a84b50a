/* Engram's tables, which stay in main memory or on the disk whatever the back end. */
#ifndef SK_BACKEND_NGRAMS_H
#define SK_BACKEND_NGRAMS_H

#include "backend/backend.h"

/* Fills out[hash_count][the table's columns] with the rows that a row of the batch picks. */
void sk_read_ngrams(const sk_ngram_table *table, const sk_batch *batch, const sk_batch_row *row,
                    float *out);

#endif
