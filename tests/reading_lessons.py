"""Lessons and labs as a reader sees them, without a browser."""

from glmcore.lessons.glossary import LESSON_FOLDER
from glmcore.lessons.labs import VIEWS, cached_scene, start_positions
from glmcore.lessons.parser import read_lesson
from glmcore.ui.teaching.open_lesson import OpenLesson, Slide, open_bundled_lessons

TEMPLATE = (LESSON_FOLDER / "template.md").read_bytes()


def opened(text, own=None):
    deck = OpenLesson(read_lesson(text.encode()))
    deck.dry_run(own)
    return deck


def words(deck, steps=None, own=None):
    slides = [Slide(deck, step, own) for step in steps or deck.lesson.steps]
    return " ".join(slide.plain(text) for slide in slides for text in slide.step.texts).strip()


def slide_of(name, number, kind="walkthroughs", **state):
    deck = open_bundled_lessons(kind)[name]
    return Slide(deck, deck.lesson.steps[number - 1], **state)


def resolved(node, positions):
    """The scene as the browser shows it at these positions."""
    if isinstance(node, dict) and "by" in node:
        value = node["values"]
        for name in node["by"]:
            value = value[positions[name]]
        return resolved(value, positions)
    if isinstance(node, dict):
        return {key: resolved(value, positions) for key, value in node.items()}
    return [resolved(item, positions) for item in node] if isinstance(node, list) else node


def shown(view, press=None, seed=0, **labels):
    """The scene with controls set by their labels, and then a button pressed."""
    scene = cached_scene(view, seed)
    at = {
        c["name"]: c["labels"].index(labels[c["name"]]) if c["name"] in labels else c["start"]
        for c in scene["controls"]
    }
    at |= scene["buttons"][press] if press else {}
    now = resolved(VIEWS[view].build(*at.values()) if scene.get("live") else scene, at)
    return now | {"figures": dict(now["figures"])}


def lab_shown(slide):
    view = slide.step.labs[0]
    labels = {control["name"]: control["labels"] for control in cached_scene(view)["controls"]}
    return shown(view, **{name: labels[name][at] for name, at in start_positions([view], slide.step.lab)[view].items()})
