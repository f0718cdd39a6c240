import pytest

from benchmarks.question_conversion import main, pair_f1


def test_word_order_counts():
    assert pair_f1("Cats eat fish.", "cats eat fish") == 1
    assert pair_f1("Fish eat cats.", "Cats eat fish.") == 0
    assert pair_f1("Cats eat mice.", "Cats eat fish.") == pytest.approx(0.5)


def test_the_table(tmp_path, capsys):
    (tmp_path / "qa2d").mkdir()
    (tmp_path / "qa2d/dev.tsv").write_text(
        "question\tanswer\tturker_answer\trule-based\n"
        "What do cats eat ?\tfish\tCats eat fish .\tFish .\n"
        "What makes what fall ?\tgravity\tGravity does .\tGravity .\n"
    )
    main(["--data", str(tmp_path)])
    (row,) = [line for line in capsys.readouterr().out.splitlines() if "our rules" in line]
    assert [cell.split()[0] for cell in row.split("|")[2:5]] == ["50.0%", "50.0%", "0.500"]
