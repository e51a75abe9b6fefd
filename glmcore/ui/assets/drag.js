// Reports a slider's handles while it is held. One report is under way at a time, so a slow server is never flooded.
const HOLD = 130; // milliseconds; a flick is over sooner, and its release should not queue behind a preview
const state = { slider: null, since: Infinity, sent: null, waiting: false, count: 0, follows: false, send: null };

const ends = () => [...state.slider.querySelectorAll("input[type=range]")].map((input) => Number(input.value));

function follow() {
  if (!state.slider) return;
  requestAnimationFrame(follow);
  const now = ends();
  if (String(now) === state.sent) return;
  state.since = Math.min(state.since, performance.now());
  if (!state.follows || state.waiting || performance.now() - state.since < HOLD) return;
  const key = [...state.slider.classList].find((name) => name.startsWith("st-key-")).slice(7);
  Object.assign(state, { sent: String(now), waiting: true, previewed: true });
  document.body.classList.add("dragging");
  state.send("moved", { key, ends: now, count: ++state.count });
}

function press(event) {
  const slider = event.target.closest?.("[class*='st-key-range-'], .st-key-strength");
  if (!slider) return;
  Object.assign(state, { slider, since: Infinity, waiting: false, previewed: false });
  state.sent = state.start = String(ends());
  follow();
}

function release() {
  // A slider let go where it began reports nothing itself, and the preview would stay.
  if (state.slider && state.previewed && String(ends()) === state.start) state.send("moved", { count: ++state.count });
  state.slider = null;
  document.body.classList.remove("dragging");
}

// A click on a predictor's row or sentence turns the curve to it, unless the click only selects text.
function point(event) {
  const column = event.target.closest?.("[data-column]")?.dataset.column;
  if (column && getSelection().isCollapsed) state.send?.("pointed", column);
}

addEventListener("click", point);
addEventListener("pointerdown", press, true);
addEventListener("pointerup", release, true);
addEventListener("pointercancel", release, true);

export default function ({ data, setTriggerValue }) {
  Object.assign(state, { follows: data.follows, send: setTriggerValue });
  if (data.answered === state.count) state.waiting = false;
}
