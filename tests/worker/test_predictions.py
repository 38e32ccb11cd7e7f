from prometheus_client.parser import text_string_to_metric_families

from foveate.channel.state import SharedState
from foveate.core.models import ModelKey
from foveate.monitoring.metrics import Metrics
from foveate.worker.predictions import Predictions


def counted(name, labels):
    with SharedState.create(1, 1, None) as state:
        metrics = Metrics(state.path("metrics"), 0)
        Predictions(metrics).count(ModelKey(name, "1", ""), labels, [0.5] * len(labels))
        families = {
            each.name: each for each in text_string_to_metric_families(metrics.render().decode())
        }
    return {each.labels["label"]: each.value for each in families["foveate_predictions"].samples}


def test_thousands_of_labels_make_a_bounded_number_of_series():
    counts = counted("tagger", [f"tag {number}" for number in range(3000)] + ["tag 0"])
    assert (len(counts), counts["tag 0"], counts["(other)"]) == (101, 2, 2900)


def test_a_late_label_is_named_once_it_takes_over():
    usual = [f"tag {number}" for number in range(200)] * 120
    counts = counted("shifting", usual + ["tag 150"] * 600)
    assert len(counts) == 102 and counts["tag 150"] > 500
