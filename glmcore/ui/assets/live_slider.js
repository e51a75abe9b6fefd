// A slider that reports while it is dragged. One report is under way at a time, so a slow server is never flooded.
export default function ({ parentElement, data, setStateValue }) {
  let root = parentElement.querySelector(".live-slider");
  if (!root) {
    root = document.createElement("label");
    root.className = "live-slider";
    root.innerHTML = '<span class="name"></span><output></output><input type="range" min="0" step="1">';
    parentElement.append(root);
  }
  const [name, output, input] = root.children;
  const state = (root.state ??= { sent: null, count: 0 });

  const show = () => {
    const text = data.labels[input.value];
    output.textContent = text;
    input.setAttribute("aria-valuetext", text);
    input.style.setProperty("--filled", `${(100 * input.value) / input.max}%`);
  };
  const send = () => {
    state.sent = { value: data.stops[input.value], count: ++state.count, at: performance.now() };
    setStateValue("moved", state.sent);
  };

  name.textContent = name.title = data.label;
  input.setAttribute("aria-label", data.label);
  input.max = data.stops.length - 1;
  input.oninput = () => {
    show();
    if (!state.sent || performance.now() - state.sent.at > 1000) send();
  };
  input.onchange = () => state.sent?.value !== data.stops[input.value] && send();

  if (!state.sent) input.value = data.stops.indexOf(data.value);
  else if (state.sent.value === data.value) {
    state.sent = null;
    if (data.stops[input.value] !== data.value) send();
  }
  show();
}
