// Draws a scene from glmcore/lessons/labs/scene.py. Every number was worked out in Python; this only picks and draws.
const labs = new WeakMap()

function element(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".")
  const made = document.createElement(tag)
  made.className = classes.join(" ")
  Object.assign(made, attributes).append(...children)
  return made
}

function resolved(node, positions) {
  if (node === null || typeof node !== "object") return node
  if (Array.isArray(node)) return node.map((item) => resolved(item, positions))
  if (node.by) return resolved(node.by.reduce((values, name) => values[positions[name]], node.values), positions)
  return Object.fromEntries(Object.entries(node).map(([key, value]) => [key, resolved(value, positions)]))
}

function ticks([title, low, high, named], most) {
  if (named || !title) return named ?? []
  const rough = (high - low) / Math.max(most, 3), power = 10 ** Math.floor(Math.log10(rough))
  const step = [1, 2, 5, 10].map((m) => m * power).find((size) => size >= rough * 0.9)
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9)), found = []
  for (let i = Math.ceil(low / step - 1e-9); i * step <= high + step * 1e-9; i++) {
    found.push([i * step, (i * step).toFixed(decimals).replace("-", "−")])
  }
  return found
}

const escaped = (text) => String(text).replace(/[&<>"]/g, (c) => `&#${c.charCodeAt(0)};`)

function markup(mark, X, Y, box, em) {
  const each = (values, draw) => values.map(draw).join("")
  const path = (xs, ys) => xs.map((x, i) => `${X(x)},${Y(ys[i])}`).join(" ")
  const segment = (x, y, x2, y2) => `<line x1="${x}" y1="${y}" x2="${x2}" y2="${y2}"/>`
  const { kind, x, y, x2, y2, size = 1 } = mark
  switch (kind) {
    case "dots": case "rings":
      return each(y, (v, i) => `<circle cx="${X(x[i])}" cy="${Y(v)}" r="${em * 0.36 * (size[i] ?? size)}"/>`)
    case "line": case "dashes": case "patch":
      return `<polyline points="${path(x, y)}"/>`
    case "area":
      return `<polygon points="${path(x, y)} ${path([...x].reverse(), [...(y2 ?? x.map(() => 0))].reverse())}"/>`
    case "bars":
      return each(y, (v, i) => `<rect x="${X(x[i] - 0.4)}" y="${Y(v)}" width="${X(0.8) - X(0)}" height="${Y(0) - Y(v)}"/>`)
    case "segments":
      return each(y, (v, i) => segment(X(x[i]), Y(v), X(x2[i]), Y(y2[i])))
    case "level":
      return each(y, (v) => segment(box.left, Y(v), box.right, Y(v)))
    case "upright":
      return each(x, (v) => segment(X(v), box.top, X(v), box.bottom))
  }
}

const keys = (marks) => marks.filter((m) => m.label).map((m) => element("span", {}, element(`i.${m.colour}.${m.kind}`), m.label))

function drawPlot(holder, plot) {
  const [title, legend, canvas] = holder.children
  title.textContent = plot.title
  legend.replaceChildren(...keys(plot.marks))
  const { clientWidth: width, clientHeight: height } = canvas, em = parseFloat(getComputedStyle(canvas).fontSize)
  const box = { left: plot.y[0] ? 3.7 * em : 1, right: width - (plot.x[0] ? 0.7 * em : 1), top: em / 2, bottom: height - (plot.x[0] ? 2.7 * em : 1) }
  // Until the lab is on the page it has no size, and `em` is NaN. The observer draws it then.
  if (!(box.right > box.left && box.bottom > box.top)) return
  const scale = ([, low, high], from, to) => (v) => Math.round(10 * (from + ((v - low) / (high - low)) * (to - from))) / 10
  const X = scale(plot.x, box.left, box.right), Y = scale(plot.y, box.bottom, box.top)
  const text = (words, attributes) => `<text ${attributes}>${escaped(words ?? "")}</text>`
  const place = `x="${box.left}" y="${box.top}" width="${box.right - box.left}" height="${box.bottom - box.top}"`
  canvas.innerHTML = `<svg width="${width}" height="${height}" aria-hidden="true"><rect class="frame" ${place}/>`
    + ticks(plot.y, height / em / 3.5).map(([v, words]) => `<path class="grid" d="M${box.left} ${Y(v)}H${box.right}"/>`
      + text(words, `x="${box.left - em / 3}" y="${Y(v) + em / 3}" text-anchor="end"`)).join("")
    + ticks(plot.x, width / em / 4.5).map(([v, words]) => text(words, `x="${X(v)}" y="${box.bottom + 1.15 * em}"`)).join("")
    + text(plot.x[0], `x="${(box.left + box.right) / 2}" y="${height - em / 3}"`)
    + text(plot.y[0], `transform="translate(${0.85 * em} ${(box.top + box.bottom) / 2}) rotate(-90)"`)
    + `<svg ${place} viewBox="${box.left} ${box.top} ${box.right - box.left} ${box.bottom - box.top}">`
    + plot.marks.map((m) => `<g class="${m.kind} ${m.colour}">${markup(m, X, Y, box, em)}</g>`).join("") + "</svg></svg>"
  canvas.setAttribute("aria-label", plot.x[0] ? `${plot.title}: ${plot.y[0]} against ${plot.x[0]}.` : `Scatterplot: ${plot.title}`)
}

// The tab remembers each lab's controls, so that they outlast a reload and cost the server nothing.
function remembered({ name, controls }) {
  try {
    const stored = JSON.parse(sessionStorage.getItem(name)) ?? {}
    return Object.fromEntries(controls.filter((c) => stored[c.name] in c.labels).map((c) => [c.name, stored[c.name]]))
  } catch {
    return {}
  }
}

function remember({ name }, positions) {
  try {
    sessionStorage.setItem(name, JSON.stringify(positions))
  } catch {
    // With storage blocked, a lab starts afresh each time.
  }
}

class Lab {
  constructor(parent, scene) {
    this.scene = scene
    this.positions = Object.fromEntries(scene.controls.map((control) => [control.name, scene.at?.[control.name] ?? control.start]))
    Object.assign(this.positions, remembered(scene))
    this.shows = []
    this.plots = element("div.lab-plots")
    this.figures = element("dl.lab-figures")
    this.note = element("p.lab-note", { role: "status" })
    const buttons = Object.entries(scene.buttons ?? {}).map(([label, moves]) => element("button", { onclick: () => this.move(moves) }, label))
    const controls = element("div.lab-controls", {}, ...scene.controls.flatMap((control) => this.control(control)), ...buttons)
    const caption = scene.caption ? [element("p.lab-caption", {}, scene.caption)] : []
    const legend = scene.legend ? [element("div.lab-legend", {}, ...keys(scene.legend))] : []
    const reset = scene.reset ? [element("button", { onclick: () => this.move(scene.reset) }, "Reset")] : []
    const foot = element("div.lab-foot", {}, this.note, ...reset)
    this.root = element(scene.live ? "div.lab.live" : "div.lab", {}, ...legend, this.plots, controls, ...caption, this.figures, foot)
    parent.append(this.root)
    this.observer = new ResizeObserver(() => this.draw())
    this.observer.observe(this.plots)
  }

  control({ name, label, kind, labels, sets }) {
    if (kind === "hidden") return []
    if (kind === "choice") {
      const options = labels.map((words, i) => element("button", { onclick: () => this.move({ [name]: i }) }, words))
      this.shows.push(() => options.forEach((option, i) => option.setAttribute("aria-pressed", i === this.positions[name])))
      return element("div.lab-choice", { role: "group", ariaLabel: label }, ...options)
    }
    const input = element("input", { type: "range", min: 0, max: labels.length - 1, ariaLabel: label }), value = element("b")
    input.oninput = () => this.move({ ...sets, [name]: Number(input.value) })
    this.shows.push(() => {
      input.value = this.positions[name]
      input.setAttribute("aria-valuetext", (value.textContent = labels[this.positions[name]]))
    })
    return element("label.lab-slider", {}, element("span", {}, label), value, input)
  }

  move(moves) {
    for (const [name, to] of Object.entries(moves)) {
      const count = this.scene.controls.find((control) => control.name === name).labels.length
      this.positions[name] = typeof to === "string" ? (this.positions[name] + Number(to)) % count : to
    }
    remember(this.scene, this.positions)
    this.draw()
    this.ask()
  }

  // A live scene comes from the server. One question at a time, so that a fast drag builds no queue.
  ask() {
    const stale = this.scene.live && Object.entries(this.positions).some(([name, at]) => this.scene.at[name] !== at)
    if (!stale || this.waiting) return
    this.waiting = setTimeout(() => this.update(this.scene), 2000)
    this.send({ ...this.positions })
  }

  update(scene) {
    this.scene = scene
    this.waiting = clearTimeout(this.waiting)
    this.draw()
    this.ask()
  }

  draw() {
    const { plots, figures, note, columns } = this.scene, now = resolved({ plots, figures, note }, this.positions)
    this.shows.forEach((show) => show())
    this.figures.replaceChildren(...now.figures.map(([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value))))
    this.note.textContent = now.note
    if (!this.plots.children.length) {
      this.plots.style.setProperty("--columns", columns ?? now.plots.length)
      this.plots.classList.toggle("many", Boolean(columns))
      this.plots.append(...now.plots.map(({ sets }) => element(sets ? "button.lab-plot" : "div.lab-plot", sets ? { onclick: () => this.move(sets) } : {},
        element("div.lab-title"), element("div.lab-legend"), element("div.lab-canvas", { role: "img" }))))
    }
    now.plots.forEach((plot, i) => drawPlot(this.plots.children[i], plot))
  }

  remove() {
    clearTimeout(this.waiting)
    this.observer.disconnect()
    this.root.remove()
  }
}

export default function ({ data, parentElement, setStateValue }) {
  if (labs.get(parentElement)?.scene.name !== data.name) {
    labs.get(parentElement)?.remove()
    labs.set(parentElement, new Lab(parentElement, data))
  }
  const lab = labs.get(parentElement)
  lab.send = (positions) => setStateValue("at", positions)
  lab.update(data)
  return () => {
    lab.remove()
    labs.delete(parentElement)
  }
}
