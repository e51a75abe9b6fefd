// A slider that reports while it is dragged. One report is under way at a time, so a slow server is never flooded.
const PATIENCE = 1000; // milliseconds, after which a report is sent again: Streamlit drops one that meets a redrawn page
const MOST_TRIES = 10;

// Streamlit may rebuild a slider under a pointer that holds it. The new one then takes the drag over.
function watchPointer() {
  const held = { label: null, x: 0, follow: null };
  addEventListener("pointermove", (event) => {
    held.x = event.clientX;
    held.follow?.();
  }, true);
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (held.label = held.follow = null), true);
  return held;
}

export default function ({ parentElement, data, setStateValue }) {
  const held = (window.glmHeldSlider ??= watchPointer());
  let root = parentElement.querySelector(".live-slider");
  const isNew = !root;
  if (isNew) {
    root = document.createElement("label");
    root.className = "live-slider";
    root.innerHTML = '<span class="name"></span><output></output><input type="range" min="0" step="1">';
    parentElement.append(root);
  }
  const [name, output, input] = root.children;
  // `wanted` is a value and not a position, as the stops change when the slider leaves a value between two of them.
  const state = (root.state ??= { sent: null, wanted: null, timer: null });

  const show = () => {
    const text = data.labels[input.value];
    output.textContent = text;
    input.setAttribute("aria-valuetext", text);
    input.style.setProperty("--filled", `${(100 * input.value) / input.max}%`);
  };
  const send = (tries = MOST_TRIES) => {
    clearTimeout(state.timer);
    state.sent = tries && root.isConnected ? { value: state.wanted, count: Math.random() } : null;
    if (!state.sent) return;
    setStateValue("moved", state.sent);
    state.timer = setTimeout(send, PATIENCE * (MOST_TRIES + 1 - tries), tries - 1);
  };

  name.textContent = name.title = data.label;
  input.setAttribute("aria-label", data.label);
  input.max = data.stops.length - 1;
  input.oninput = () => {
    state.wanted = data.stops[input.value];
    show();
    if (!state.sent) send();
  };
  input.onpointerdown = (event) => Object.assign(held, { label: data.label, x: event.clientX });
  input.onchange = () => state.sent && state.sent.value !== state.wanted && send();

  if (state.sent && state.sent.count === data.answered) {
    clearTimeout(state.timer);
    if (state.sent.value === state.wanted) state.sent = null;
    else send();
  }
  const place = data.stops.indexOf(state.sent ? state.wanted : data.value);
  if (place >= 0) input.value = place;
  show();

  if (isNew && held.label === data.label) {
    held.follow = () => {
      const track = input.getBoundingClientRect();
      if (!track.width) return;
      input.value = Math.round((input.max * (held.x - track.left)) / track.width);
      input.oninput();
    };
    held.follow();
  }
}
