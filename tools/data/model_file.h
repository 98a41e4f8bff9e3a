/* Tree models in XGBoost's JSON format. What it has no place for is in the attribute "spillway". */
#ifndef SPW_TOOLS_MODEL_FILE_H
#define SPW_TOOLS_MODEL_FILE_H

#include "tools/data/task.h"

enum { MODEL_NOTES_VERSION = 1 };

/* Before training: whether the model could be saved there, with these names. */
spw_status model_check_savable(const char *path, const struct schema *schema);

/* The old file stays whole until the new one is. */
spw_status model_save(const char *path, const struct spw_model *model, const struct schema *schema,
                      const struct task *task);

/* It also takes XGBoost's own models. The model and the schema are to be freed even after a
 * failure. */
spw_status model_load(const char *path, struct spw_model *model, struct schema *schema,
                      struct task *task);

#endif
