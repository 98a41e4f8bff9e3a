/* Each way of saving the ring must give its model, or a message that names the cause. */
#include "tests/graphs/ring.h"

#define EDGES(commands) "rm g/edges.csv; (" commands ") >g/edges.txt"
#define OGB                                                                                        \
    "rm g/*; mkdir -p g/raw g/split/time; tr ' ' , <edges >g/raw/edge.csv; "                       \
    "cp features g/raw/node-feat.csv; cp labels g/raw/node-label.csv; "                            \
    "echo 12 | tee g/raw/num-node-list.csv >g/raw/num-edge-list.csv; "                             \
    "seq 3 4 11 >g/split/time/test.csv; seq 0 11 | sed 4~4d >g/split/time/train.csv; "
#define LABELS(commands) OGB "(" commands ") >g/raw/node-label.csv"
#define FROM_ONE                                                                                   \
    EDGES("awk '{print $1 + 1, $2 + 1}' edges")                                                    \
    "; awk -F, '{print $1 + 1, $2}' g/split.csv >s; mv s g/split.csv"

static const struct {
    const char *commands, *flags, *message;
} texts[] = {
    {EDGES("printf '# A ring, \"small\\n# Nodes: 12\\n# From\\tTo\\n'; tr ' ' '\\t' <edges"), "",
     NULL},
    {EDGES("echo '% sym; unweighted'; sed '3s/^/\\n # a, \"b\\n/; s/ /  /; s/$/\\r/' edges; "
           "printf '# end'"),
     "", NULL},
    {EDGES("seq 20000 | sed 's/^/# a, /'; cat edges"), "", NULL},
    {EDGES("echo '# Sign FromNodeId ToNodeId'; sed 's/^/1 /' edges"), "", NULL},
    {EDGES("sed 's/$/ 1/' edges"), "", "this has 3; --edge-columns 1,2"},
    {EDGES("sed 's/^/7 /; 2s/$/ {a: 1}/' edges"), "--edge-columns 2,3", NULL},
    {EDGES("cat edges"), "--edge-columns 2,3", "edges.txt:1: the row has 2 fields"},
    {EDGES("echo '# a'; sed '2s/^/# b\\n/; 4s/3/x/' edges"), "", "edges.txt:6: 'x' is not a node"},
    {EDGES("sed '2s/^1/#REF!/' edges"), "", "edges.txt:2: '#REF!' is not a node's number"},
    {EDGES("echo '# Nodes: 0'"), "", "there are no rows of data"},
    {"rm g/edges.csv; gzip <edges >ring.txt.gz", "--edges ring.txt.gz", NULL},
    {"sed -i '1s/^/# By node, in order\\n/' g/*", "", NULL},
    {FROM_ONE, "", "there is no node 12: nodes.svm has 12, which count from 0; if they count"},
    {FROM_ONE, "--count-from 1", NULL},
    {OGB "gzip -r g", "", NULL},
    {OGB "cp -r g/split/time g/split/random", "", "choose one with --split"},
    {OGB "mkdir g/split/random; echo 1 >g/split/random/train.csv", "--split time", NULL},
    {OGB, "--split times", "g has no split/times/train.csv"},
    {OGB "echo 0 >g/split/time/valid.csv", "", "valid.csv:1: node 0 is in train already"},
    {OGB "sed -i '1s/0/n.a./' g/split/time/train.csv", "", "train.csv:1: 'n.a.' is not a node"},
    {OGB "sed -i 1d g/raw/edge.csv", "", "num-edge-list.csv says 12, but 11 were read"},
    {OGB "echo 5 >>g/raw/num-node-list.csv", "", "the folder has several graphs"},
    {OGB "sed -i '1s/^/a,b,c\\n/' g/raw/node-feat.csv", "", "the features take no header"},
    {OGB "sed -i '5s/,0$//' g/raw/node-feat.csv", "", "node-feat.csv:5: the row has 2 fields"},
    {OGB "seq 0 11 | paste -d, - features >g/raw/node-feat.csv", "", "only numbers the nodes"},
    {OGB "rm g/raw/node-feat.csv; touch g/raw/triplet-type-list.csv", "", "several types of nodes"},
    {LABELS("echo label; sed 's/$/.0/' labels"), "", NULL},
    {LABELS("tr 012 abc <labels"), "", NULL},
    {LABELS("echo class,id; seq 0 11 | paste -d, labels - | tac"), "", NULL},
    {LABELS("echo ,0; seq 0 11 | paste -d, - labels"), "", NULL},
    {LABELS("sed 's/$/,/' labels"), "", NULL},
    {LABELS("sed G labels"), "", NULL},
    {LABELS("sed 1d labels"), "", "has 11 labels, but raw/node-feat.csv has 12 nodes"},
    {LABELS("cat features"), "", "a node cannot have several labels"},
    {LABELS("sed 's/1/0.5/' labels"), "", "the label 0.5 is neither a whole number nor a word"},
    {"sed -i '1i Report' g/nodes.svm", "", "unlike the others; mend it, or put # before a title"},
    {"cp labels g/labels.csv", "", "both g/nodes.svm and g/labels.csv have labels"},
};

static void check_form(const char *commands, const char *flags, const char *message)
{
    uint64_t plain = message ? 0 : json_hash(run(TRAIN).out);

    EXPECT_SUCCESS(run("%s", commands));

    struct outcome changed = run(TRAIN "%s", flags);

    if (message) {
        ck_assert_int_eq(changed.status, 1);
        EXPECT_IN(changed.err, message);
        return;
    }
    EXPECT_SUCCESS(changed);
    ck_assert_uint_eq(json_hash(changed.out), plain);
    EXPECT(json_number(changed.out, "nodes") == 12 && json_number(changed.out, "edges") == 12);
    EXPECT(json_number(changed.out, "classes") == 3 && json_number(changed.out, "accuracy") == 1);
}

TEST_EACH(text_in_any_form_gives_the_same_model_or_a_message, COUNT(texts))
{
    write_ring();
    check_form(texts[_i].commands, texts[_i].flags, texts[_i].message);
}

/* Each row gives the features and the labels in Python, and then a command. */
static const struct {
    const char *features, *labels, *then, *message;
} arrays[] = {
    {"x.astype('f4')", "y", "true", NULL},
    {"x.astype('f2')", "y.astype('f4')[:, None]", "true", NULL},
    {"np.asfortranarray(x.astype('>f8'))", "y.astype('u1')", "gzip g/*.npy", NULL},
    {"x.astype(bool)", "y.astype('>i2') * 300", "true", NULL},
    {"x", "(y - 1).astype('>i4')", "true", "the label -1 could be a class"},
    {"x", "y", "truncate -s -8 g/features.npy", "the file is cut short"},
    {"x", "y", "cp features g/features.npy", "this is not an array from numpy.save"},
    {"x.T", "y", "true", "has 12 labels, but features.npy has 3 nodes"},
    {"x", "x", "true", "a row has 3 values, but a node takes one"},
    {"x[None]", "y", "true", "the array's shape is (1, 12, 3)"},
    {"x.astype(object)", "y", "true", "the array's type is '|O'"},
    {"x * 1e39", "y", "true", "node 0 has a value too large for a 32-bit float"},
};

TEST_EACH_UNLESS(numpys_arrays_give_the_same_model_or_a_message, COUNT(arrays), lacks_wheels())
{
    char commands[1024];

    write_ring();
    snprintf(commands, sizeof commands,
             PYTHON "-c \"import numpy as np; y = np.arange(12) %% 3; x = np.eye(3)[y]; "
                    "np.save('g/features', %s); np.save('g/labels', %s)\" && rm g/nodes.svm && %s",
             arrays[_i].features, arrays[_i].labels, arrays[_i].then);
    check_form(commands, "", arrays[_i].message);
}

/* The rows span several blocks of the reader's, and the values cover both signs and tiny halves. */
TEST_UNLESS(a_wide_array_has_the_same_values_in_every_type_and_order, lacks_wheels())
{
    static const char *const forms[] = {"x", "np.asfortranarray(x)", "x.astype('f2')"};
    uint64_t hashes[COUNT(forms)];

    write_ring();
    for (int i = 0; i < COUNT(forms); i++) {
        struct outcome trained =
            run(PYTHON "-c \"import numpy as np; x = np.arange(12 * 90001).reshape(12, -1); "
                       "x = ((x %% 1999 - 999) / 2.0 ** (10 + x %% 15)).astype('f4'); "
                       "np.save('g/features', %s)\" && rm -f g/nodes.svm && cp labels g/labels.txt "
                       "&& " TRAIN "--epochs 1 --fanout 1",
                forms[i]);

        EXPECT_SUCCESS(trained);
        hashes[i] = json_hash(trained.out);
    }
    EXPECT(hashes[0] == hashes[1] && hashes[0] == hashes[2]);
}

#define LAST_TWO(label) "sed -i '11,12s/^./" label "/' g/nodes.svm; "

/* With 0 classes, the graph is refused. Node 10 is in train, and node 11 in test. */
static const struct {
    const char *commands, *flags;
    int classes, skipped;
    const char *message;
} unlabelled[] = {
    {LAST_TWO("-1"), "", 3, 2, "the label -1 count as having none; if it is a class, give"},
    {LAST_TWO("-1"), "--unlabelled none", 4, 0, ""},
    {LAST_TWO("-100.0"), "", 3, 2, "the label -100 count as having none"},
    {LAST_TWO("?"), "", 3, 2, ""},
    {LAST_TWO("255"), "--unlabelled 9,255.0", 3, 2, ""},
    {LABELS("sed '11s/.*/\"\"/; 12s/.*//' labels"), "", 3, 2, ""},
    {LABELS("sed '1s/.*//; 12s/.*/nan/' labels"), "", 3, 2, ""},
    {LABELS("seq 0 9 | paste - labels | head -n 10"), "", 3, 2, ""},
    {LABELS("sed '11,12s/.*/unknown/' labels"), "", 0, 0, "--unlabelled names a label"},
    {LABELS("sed '11,12s/.*/unknown/' labels"), "--unlabelled unknown", 3, 2, ""},
    {"sed -i 's/^[02]/-1/; s/^1/+1/' g/nodes.svm", "", 2, 0, ""},
    {"sed -i 's/^2/-1/' g/nodes.svm", "", 0, 0, "give --unlabelled -1, or --unlabelled none"},
    {"sed -i 's/^2/-1/' g/nodes.svm", "--unlabelled -1", 2, 4, ""},
    {LAST_TWO("-1") "sed -i '1s/^0/-2/' g/nodes.svm", "", 0, 0, "the label -2 could be a class"},
    {LAST_TWO("unknown") "sed -i 's/^[012]/c&/' g/nodes.svm", "", 0, 0, "--unlabelled unknown"},
    {"sed -i '12s/^2/7/' g/nodes.svm", "", 4, 0, "such as '7', have no node in train"},
    {"sed -i '4~4!s/^./?/' g/nodes.svm", "", 0, 0, "no node in train has a label"},
};

TEST_EACH(a_node_with_no_label_is_skipped_and_counted, COUNT(unlabelled))
{
    write_ring();

    struct outcome trained =
        run("(%s) && " TRAIN "%s", unlabelled[_i].commands, unlabelled[_i].flags);

    EXPECT_IN(trained.err, unlabelled[_i].message);
    ck_assert_int_eq(trained.status, unlabelled[_i].classes == 0);
    if (trained.status != 0)
        return;
    ck_assert_double_eq(json_number(trained.out, "classes"), unlabelled[_i].classes);
    ck_assert_double_eq(json_number(trained.out, "unlabelled_nodes"), unlabelled[_i].skipped);
    ck_assert_double_eq(json_number(trained.out, "train_nodes") +
                            json_number(trained.out, "test_nodes"),
                        12 - unlabelled[_i].skipped);
}
