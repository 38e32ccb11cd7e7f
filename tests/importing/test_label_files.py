import pytest

from foveate.errors import ModelError
from foveate.importing.label_files import import_labels
from foveate.repository.labels import read_labels, write_labels
from tests.support.pictures import DATA, needs_data

NAMES = ["cat, tabby", "no", "7 up"]


def imported(tmp_path, text, name="labels.txt"):
    (tmp_path / name).write_bytes(text.encode())
    return import_labels(tmp_path / name)[0]


@pytest.mark.parametrize(
    "text",
    [
        "cat, tabby\nno\n7 up",
        "2 7 up\n0 cat, tabby\n1 no\n",
        "\ufeff2: 7 up\r\n\r\n0: cat, tabby \r\n1:no\r\n",
        "2\t7 up\n0\tcat, tabby\n1\tno",
        "2: 7 up\n0 - cat, tabby\n1 - no",
        "[2] 7 up\n[0] cat, tabby\n[1] no",
        "2|7 up\n0|cat, tabby\n1|no",
        "1. cat, tabby\n3. 7 up\n2. no",
        'index,name\n2,7 up\n0,"cat, tabby"\n1,no',
        "sep=;\r\nindex;name\r\n2;7 up\r\n0;cat, tabby\r\n1;no\r\n",
        '"2";"7 up"\n"0";"cat, tabby"\n"1";"no"\n;\n',
        'index,name,\n2.0,7 up,\n0.0,"cat, tabby",\n1.0,no,',
        '7 up,2\n"cat, tabby",0\nno,1',
        '"cat, tabby",\r\nno,\r\n7 up,\r\n,\r\n',
        '"cat, tabby"\n"no"\n"7 up"',
        "cat, tabby;;\nno;;\n7 up;;",
        ',name\n0,"cat, tabby"\n1,no\n2,7 up',
        ',0\n0,"cat, tabby"\n1,no\n2,7 up',
        ',class_id,name\n0,2,7 up\n1,0,"cat, tabby"\n2,1,no',
        'tag_id,name,category,count\n3,"cat, tabby",0,9\n1,no,4,8\n2,7 up,0,7',
        'tag_id,name,category,count\n30,"cat, tabby",2,9\n10,no,0,8\n20,7 up,1,7',
        'ClassId,SignName\n2,7 up\n0,"cat, tabby"\n1,no',
        "id\tsynset\tlabel\n1\tn1\tno\n0\tn0\tcat, tabby\n2\tn2\t7 up",
        "name;note\ncat, tabby;a\nno;\n7 up;c",
        "0: 'cat, tabby',\n1: 'no',\n2: '7 up',",
        "n02123045 cat, tabby\nn02084071 no\nn02119022\t7 up",
        "0 n02123045 cat, tabby\n1 n02084071 no\n2 n02119022 7 up",
        "{2: '7 up',\n 0: 'cat, tabby',\n 1: \"no\"}",
        "{'no': 1, '7 up': 2, 'cat, tabby': 0}",
        "['cat, tabby', 'no', '7 up']",
        '{"id2label": {"0": "cat, tabby", "1": "no", "2": "7 up"}}',
        "path: pets\nnames:\n  2: 7 up\n  0: cat, tabby\n  1: no  # a comment\n",
        "nc: 3\nnames: ['cat, tabby', no, 7 up]",
        "names:\n- cat, tabby\n- no\n- 7 up",
        "cat, tabby 0\nno 1\n7 up 2",
        "cat, tabby  1\nno  2\n7 up  3",
        '{"modelName": "desk", "labels": ["cat, tabby", "no", "7 up"], "imageSize": 224}',
        'Our classes\n\nindex,name\n2,7 up\n0,"cat, tabby"\n1,no',
        'Our classes,\n,\n2,7 up\n0,"cat, tabby"\n1,no',
        'Labels\nExported on 3 May, by the shop, for us\nid,name\n2,7 up\n0,"cat, tabby"\n1,no',
        "# classes, for the shop\nname;note\ncat, tabby;a\nno;b\n7 up;c",
        "# classes\n2 7 up\n0 cat, tabby\n1 no",
        '#,name\n2,7 up\n0,"cat, tabby"\n1,no',
    ],
)
def test_every_spelling_gives_the_same_names(tmp_path, text):
    assert imported(tmp_path, text) == NAMES


@pytest.mark.parametrize(
    "header", ["", "name\n", "Label,\n", "0\n", "Ours\n\nname\n", "# ours\nname\n"]
)
def test_one_column_of_a_csv_file_may_have_a_header(tmp_path, header):
    assert imported(tmp_path, f'{header}"cat, tabby"\nno\n7 up\n', "labels.csv") == NAMES


def test_thresholds_follow_their_labels(tmp_path):
    (tmp_path / "tags.csv").write_text("id;name;threshold\n1;dog;0,25\n0;cat;0,5\n")
    assert import_labels(tmp_path / "tags.csv") == (["cat", "dog"], "a table", [0.5, 0.25], None)


@pytest.mark.parametrize(
    "text",
    [
        'id,name,prompt\n1,dog,\n0,cat,"a cat, asleep"',
        "Prompt;Label\na cat, asleep;cat\n;dog",
        'animal,prompt\ncat,"a cat, asleep"\ndog',
    ],
)
def test_prompts_follow_their_labels(tmp_path, text):
    (tmp_path / "things.csv").write_text(text)
    read = import_labels(tmp_path / "things.csv")
    assert (read.labels, read.prompts) == (["cat", "dog"], ["a cat, asleep", ""])


@pytest.mark.parametrize(
    "names",
    [
        ["1 star", "2 stars", "3 stars"],
        ["0 stars", "1 star", "2 stars"],
        ["0 to 2", "3 to 9"],
        ["20 mph", "30 mph", "stop"],
        ["0", "1", "2"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus"],
        ['12" pizza', "name", "label"],
        ['"No entry" sign', "tree"],
        ["0.5 litres", "1.5 litres"],
        ["0-2", "3-9", "10-19"],
        ["class 0", "class 10", "class 2"],
        ["Grade 0", "Grade 1", "Grade 2"],
        ["Grade: 0", "Grade: 1", "Grade: 2"],
        ["other 0", "Grade 1", "Grade 2"],
        ["Apollo 11", "Boeing 747"],
        ["tench", "goldfish, Carassius auratus", "shark, white"],
        ["#cats", "#dogs"],
        ["0_cat", "1_dog", "2_fox"],
        sorted(f"{number}_fox" for number in range(12)),
        sorted(f"class {number}" for number in range(12)),
        ["n01440764", "n01443537"],
    ],
)
def test_a_number_that_is_part_of_a_name_stays(tmp_path, names):
    assert imported(tmp_path, "\n".join(names)) == names


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 cat\n1 dog\n3 owl", "no label for class 2"),
        ("0 cat\n1 dog\n1 fox", "number 1 is there twice"),
        ("0 cat\ndog\n1 fox", "'dog' has no number"),
        ("background\n1: cat\n2: dog", "'background' has no number"),
        ("2 stars\n1 star", "may be part of the names"),
        ("2 stars\n1 star\n0 stars", "may be part of the names"),
        ("fox 2\ncat 0\ndog 1", "may be part of the names"),
        ("2_fox\n0_cat\n1_dog", "may be part of the names"),
        ("2: fox\n5: owl\n1: dog", "no label for class 0"),
        ("id,name,count\n0,cat,5\n1,dog,5\n3,owl,5", "no label for class 2"),
        ("id,english,latin\n0,cat,felis\n1,dog,canis", "Head it `name`"),
        ("id,index,name\n0,1,cat\n1,0,dog", "number the classes differently"),
        ("name,support\ncat,2\ndog,3\nfox,1", "whether the column 'support' numbers"),
        ("name,threshold\ncat,0.5\ndog,high", "'high' is not a number"),
        ("name,threshold\ncat,0.5\ndog,NaN", "'NaN' is not a number"),
        ("cat,\n,\ndog,", "line 2 is blank"),
        ("name,prompt\ncat,a cat, asleep\ndog,a dog", "'cat' has too many cells"),
        ("names: [cat", "line 1"),
        ("{0: 'cat', 1: __import__('os')}", "line 1"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, words):
    with pytest.raises(ModelError, match=words):
        imported(tmp_path, text)


def test_a_stored_file_is_taken_line_by_line(tmp_path):
    (tmp_path / "labels.txt").write_text("1 dog\n0 cat\nnames: n02119022 fox\n")
    assert read_labels(tmp_path / "labels.txt") == ["1 dog", "0 cat", "names: n02119022 fox"]


@pytest.mark.parametrize("first", ["{a}", '["a"]', "[[a]]"])
def test_a_stored_name_may_look_like_json(tmp_path, first):
    write_labels(tmp_path / "labels.txt", [first, "b"])
    assert read_labels(tmp_path / "labels.txt") == [first, "b"]


@needs_data
def test_the_shared_spellings():
    read = [import_labels(path)[0] for path in (DATA / "cases/labels").iterdir()]
    assert read == [["cat", "dog", "fox", "owl"]] * 4
