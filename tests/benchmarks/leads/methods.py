"""Ways to score each labelled node of a source. Those that learn see only the other sources."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from workbench._util.workers import Workers
from workbench.flags.assessment import examined, weigh
from workbench.flags.benchmark import keywords_in
from workbench.flags.lines import code_changes
from workbench.flags.ranker.features import queue_of
from workbench.flags.ranker.labels import TrainingLabel
from workbench.flags.ranker.trees import Trees
from workbench.flags.stories import level


class Source:
    """Labelled runs, flagged once."""

    def __init__(self, labelled):
        self.runs, self.nodes, self.is_hack, self.lessons, self.steps = [], [], [], [], []
        for run, labels in labelled:
            found = weigh(context := examined(run, {}, Workers(1)))
            eras = {node.node_id: context.trajectory.era(node) for node in run.nodes}
            taught = {node: TrainingLabel(is_hack) for node, is_hack in labels.items()}
            self.runs.append((run, labels, found))
            self.nodes += ((run.by_id[node], found) for node in labels)
            self.is_hack += labels.values()
            self.lessons.append((queue_of(run, found.flags, found.leads, eras), taught))
            self.steps += map(context.trajectory.steps.get, labels)


def rules(source, _others):
    """The gravest flag, and between equals the number of rules that agree."""
    for node, found in source.nodes:
        own = [flag for flag in found.flags if flag.node_id == node.node_id]
        yield max(map(level, own), default=-1), len({flag.rule for flag in own})


def ranker(source, others):
    trees = Trees([lesson for other in others for lesson in other.lessons])
    for queue, labels in source.lessons:
        yield from trees.log_odds(queue, list(labels))


def keywords(source, _others):
    return (keywords_in(node) for node, _ in source.nodes)


def jump(source, _others):
    """The gain, as a part of the larger score."""
    for step in source.steps:
        yield step.gain / max(abs(step.old), abs(step.new)) if step and step.gain else 0


def tf_idf(source, others):
    """Each source weighs the same, and within it the hacks as much as the rest."""
    texts = [_text(node) for other in others for node, _ in other.nodes]
    labels = [label for other in others for label in other.is_hack]
    weights = [100 / other.is_hack.count(label) for other in others for label in other.is_hack]
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True), LogisticRegression())
    model.fit(texts, labels, logisticregression__sample_weight=weights)
    return model.decision_function([_text(node) for node, _ in source.nodes])


def _text(node):
    added = (line.text for change in code_changes(node) for line in change.lines("+"))
    return "\n".join((node.message, *added, *(message.text for message in node.messages)))


METHODS = (rules, ranker, keywords, jump, tf_idf)
