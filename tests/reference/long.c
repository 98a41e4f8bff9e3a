/* Full-size training, for `make check-long`. */
#include "tests/reference/reference.h"

static const char *const tables[] = {"adult", "covertype", "letter", "shuttle"};

TEST_EACH(accuracy_is_within_a_hundredth_of_xgboosts, COUNT(tables))
{
    ck_assert_double_eq_tol(score_above_xgboost(tables[_i], "accuracy", ""), 0, 0.01);
}
