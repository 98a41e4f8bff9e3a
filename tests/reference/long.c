/* Full-size training, for `make check-long`. */
#include "tests/reference/reference.h"

static const char *const tables[] = {"adult", "covertype", "letter", "shuttle"};

TEST_EACH(accuracy_is_within_a_hundredth_of_xgboosts, COUNT(tables))
{
    ck_assert_double_eq_tol(score_above_reference("gbdt", tables[_i], "accuracy", ""), 0, 0.01);
}

TEST_EACH(a_forest_is_near_scikit_learns, COUNT(tables))
{
    ck_assert_double_eq_tol(score_above_reference("forest", tables[_i], "accuracy", ""), 0, 0.015);
}

TEST_EACH(graphsage_reaches_the_published_accuracy_with_any_seed, 5)
{
    ck_assert_double_ge(graph_accuracy("cora", _i), 0.78);
    ck_assert_double_ge(graph_accuracy("citeseer", _i), 0.66);
}
