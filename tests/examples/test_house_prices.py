"""The house-price example, on made-up houses."""

import importlib
from pathlib import Path

import matplotlib
import numpy as np
import pytest

pd = pytest.importorskip("pandas")

TRAIN = "Id,Area,Zone,SalePrice\n1,8450,RL,208500\n2,NA,RM,181500\n3,950,NA,99000\n"
TEST = "Id,Area,Zone\n4,1200,RL\n"


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    with matplotlib.rc_context():
        yield importlib.import_module("house_prices")


def made_up_houses(n):
    """Prices follow area and zone, with a noise of 0.05 in their logarithm."""
    rng = np.random.default_rng(0)
    area, zone = rng.lognormal(7, 0.5, n).round(), rng.integers(3, size=n)
    return pd.DataFrame(
        {
            "Id": np.arange(1, n + 1),
            "Area": area,
            "Zone": np.array(["RL", "RM", None])[zone],
            "Frontage": np.where(rng.random(n) < 0.2, np.nan, rng.integers(20, 90, n)),
            "Kitchens": 1,
            "Pool": np.nan,
            "SalePrice": (700 * area**0.8 * np.exp(0.3 * zone + rng.normal(0, 0.05, n))).round(),
        }
    )


def test_every_house_is_validated_unseen_and_the_submission_is_right(
    example, tmp_path, monkeypatch, capsys
):
    houses = made_up_houses(353)
    houses[:303].to_csv(tmp_path / "train.csv", index=False)
    houses[303:].drop(columns="SalePrice").to_csv(tmp_path / "test.csv", index=False)
    fitted_on, fit_encoder = [], example.fit_encoder
    monkeypatch.setattr(example, "fit_encoder", lambda t: fitted_on.append(t) or fit_encoder(t))

    scores = example.main(tmp_path, tmp_path / "out")

    assert len(scores) == 5 and 0.04 < np.mean(scores) < 0.08
    held_out = [sorted(set(range(1, 304)) - set(table.index)) for table in fitted_on]
    assert np.concatenate(held_out).tolist() == list(range(1, 304))
    assert "on 61 houses" in capsys.readouterr().out
    submission = pd.read_csv(tmp_path / "out" / "submission.csv")
    assert list(submission) == ["Id", "SalePrice"]
    assert submission.Id.tolist() == list(range(304, 354))
    errors = np.log(submission.SalePrice.to_numpy() / houses.SalePrice[303:].to_numpy())
    assert np.sqrt(np.mean(errors**2)) < 0.08
    assert (tmp_path / "out" / "house_prices.png").exists()


def test_a_house_is_encoded_alike_in_any_company(example):
    houses = made_up_houses(60).drop(columns=["Id", "SalePrice"])
    encode, strange = example.fit_encoder(houses[:50]), houses[50:].copy()
    strange.loc[59, ["Area", "Zone", "Kitchens"]] = 1e9, "new", 2
    assert encode(strange).isfinite().all()
    assert encode(strange)[:1].equal(encode(houses[50:51]))


def write(folder, train=TRAIN, test=TEST):
    for name, text in {"train.csv": train, "test.csv": test}.items():
        if text is not None:
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


@pytest.mark.parametrize(
    "train",
    [
        TRAIN,
        "\ufeff" + TRAIN.replace("\n", "\r\n"),
        TRAIN.replace(",", ";"),
        TRAIN.replace(",", "\t"),
        TRAIN.replace(",", ", "),
        TRAIN.replace("\n", ",\n") + "\n,,,,\n",
        TRAIN.replace("8450", "8.45E+03").replace("950", "9.5E+02"),
        TRAIN.replace("NA", ""),
        TRAIN.upper(),
        "sep=;\r\n" + TRAIN.replace(",", ";"),
        "sep=|\n" + TRAIN.replace(",", "|"),
        "Houses in Ames, Iowa\nId is the parcel's number\n\n" + TRAIN,
        '"Houses sold",,,\n,,,\n' + TRAIN,
        TRAIN.replace("\n", ",note\n"),
    ],
)
def test_tables_as_people_save_them(example, tmp_path, train):
    houses, prices, unsold = example.read_tables(write(tmp_path, train))
    assert houses.fillna({houses.columns[0]: -1, houses.columns[1]: "?"}).values.tolist() == [
        [8450, "rl"],
        [-1, "rm"],
        [950, "?"],
    ]
    assert prices.to_dict() == {1: 208500, 2: 181500, 3: 99000}
    assert unsold.values.tolist() == [[1200, "rl"]]


def test_a_column_that_one_file_lacks_is_named_and_ignored(example, tmp_path, capsys):
    houses, _, unsold = example.read_tables(write(tmp_path, test="Id,Note,Area\n4,new,1200\n"))
    assert list(houses) == list(unsold) == ["Area"]
    printed = capsys.readouterr().out
    assert "'Zone', which only train.csv" in printed and "'Note', which only test.csv" in printed


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train": None}, "train.csv is missing"),
        ({"test": None}, "test.csv is missing"),
        ({"train": TRAIN.replace("SalePrice", "Price")}, "train.csv has no column 'SalePrice'"),
        ({"test": "Id,Size\n4,1200\n"}, "no feature in common"),
        ({"train": "Ames\n\n" + TRAIN.replace("950", "big")}, "row 6, column Area"),
        ({"test": "Area,Zone\n4,RL\n"}, "test.csv has no column 'Id'"),
        ({"train": TRAIN.replace("8450", '"8,450"')}, "row 2, column Area: '8,450' is not a plain"),
        ({"train": TRAIN.replace("8450", "8.450")}, "'8.450' may have a dot between thousands"),
        ({"test": TEST.replace("1200", "big")}, "test.csv, row 2, column Area: 'big'"),
        ({"train": TRAIN.replace("99000", "0")}, "row 4, column SalePrice: .* above 0"),
        ({"train": TRAIN.replace("99000", "")}, "row 4, column SalePrice: .* above 0"),
        ({"train": TRAIN.replace("\n3,", "\n2,")}, "row 4, column Id: .* only once"),
        ({"train": TRAIN + "4,100"}, "row 5, is not as long"),
        ({"train": TRAIN.replace("Zone", "Area")}, "two columns named 'Area'"),
        ({"train": TRAIN.encode("utf-16")}, "Cannot read .* UTF-8"),
        ({"train": ""}, "Cannot read"),
        ({"test": "Id,Area,Zone\n"}, "test.csv has no houses"),
        ({}, "3 rows cannot fill 5 folds"),
    ],
)
def test_what_is_wrong_is_named(example, tmp_path, files, message):
    with pytest.raises(SystemExit, match=message):
        example.main(write(tmp_path, **files), tmp_path / "out")
    assert not (tmp_path / "out").exists()
