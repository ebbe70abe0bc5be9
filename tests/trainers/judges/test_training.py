from dataclasses import replace

import pytest
import torch

from trainers.judges import fitting
from trainers.judges.backbones import RECIPES
from trainers.judges.rows import Split, read_judged
from trainers.judges.training import train_network


@pytest.fixture
def recipe(backbone):
    return replace(RECIPES["textcnn"], backbone=str(backbone), epochs=3, batch_size=32)


def test_a_stopped_run_resumes_to_the_same_weights(
    recipe, rows_file, tmp_path, monkeypatch, capsys
):
    stages = [read_judged([rows_file])]
    whole = train_network(recipe, stages, tmp_path / "whole").network.state_dict()
    save = fitting.write_atomically

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(fitting, "write_atomically", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            train_network(recipe, stages, tmp_path / "stopped")
    resumed = train_network(recipe, stages, tmp_path / "stopped").network.state_dict()
    assert "resuming after step" in capsys.readouterr().err
    torch.testing.assert_close(resumed, whole)


def test_training_stops_once_the_validation_loss_rises(recipe, rows_file, tmp_path, capsys):
    rows = [
        row if row.split is Split.TRAIN else replace(row, score=1 - row.score)
        for row in read_judged([rows_file])
    ]
    train_network(replace(recipe, epochs=24, cheat_share=0.0), [rows], tmp_path)
    assert 4 <= capsys.readouterr().err.count("validation loss") < 8
