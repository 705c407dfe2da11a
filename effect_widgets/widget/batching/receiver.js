// Applies the batches of a MessageBatcher. The page cannot paint between the updates, since they take only microtasks.

async function applyUpdate(manager, modelId, data, buffers) {
  const model = await manager.get_model(modelId);
  await model._handle_comm_msg({ content: { data }, buffers });
}

// bqplot debounces a change of margins by 300 ms, during which the marks and axes would be misaligned.
async function applyMargins(manager, figureId) {
  const figure = await manager.get_model(figureId);
  for (const view of Object.values(figure.views ?? {})) {
    view.then((figureView) => figureView.rendered && figureView.relayoutImpl?.());
  }
}

// bqplot changes every attribute through a d3 transition. Even one of zero duration parses both values, and runs in the
// next animation frame, after the page has computed its layout once. Return a function that restores the transitions.
function skipTransitions(views) {
  const figureParts = views.filter((view) => view.d3el?.interrupt && view.parent?.model);
  if (!figureParts.length || figureParts.some((view) => view.parent.model.get("animation_duration"))) return () => {};
  const prototype = Object.getPrototypeOf(figureParts[0].d3el);
  // The prototype is shared with other boxes, whose batches may overlap this one.
  if (prototype.duration) return () => {};
  const { transition } = prototype;
  prototype.transition = prototype.interrupt;
  prototype.duration = function () {
    return this;
  };
  return () => {
    prototype.transition = transition;
    delete prototype.duration;
  };
}

// bqplot redraws a line for each scale and for its data, with an area that is not displayed. Return a function that
// draws only the paths, once.
function deferLineDrawing(view) {
  let isStale = false;
  view.update_line_xy = () => (isStale = true);
  return () => {
    delete view.update_line_xy;
    if (!isStale) return;
    const { x, y } = view.scales;
    view.line.x((point) => x.scale(point.x) + x.offset).y((point) => y.scale(point.y) + y.offset);
    const paths = view.d3el.selectAll(".curve").select(".line").interrupt("update_line_xy");
    paths.attr("d", (curve) => view.line(curve.values) + view.path_closure());
  };
}

function isPlainLineView(view) {
  const { model } = view;
  const hasMethods = view.line && view.update_line_xy && view.path_closure && view.d3el?.interrupt;
  if (!hasMethods || model.get("_view_name") !== "Lines" || view.parent.model.get("animation_duration")) return false;
  const hasOnlyPaths = !model.get("marker") && model.get("labels_visibility") === "none";
  return hasOnlyPaths && ["none", "inside"].includes(model.get("fill"));
}

// Replace only the nodes that differ, so that the others keep their computed style and layout.
function patchChildren(element, source) {
  const newNodes = [...source.childNodes];
  if (newNodes.length !== element.childNodes.length) return element.replaceChildren(...newNodes);
  [...element.childNodes].forEach((node, index) => {
    const newNode = newNodes[index];
    if (node.isEqualNode(newNode)) return;
    if (node instanceof Text && newNode instanceof Text) node.data = newNode.data;
    else if (node.cloneNode().isEqualNode(newNode.cloneNode())) patchChildren(node, newNode);
    else node.replaceWith(newNode);
  });
}

// An HTML view assigns innerHTML, which rebuilds all its elements. Return a function that restores that behavior.
function interceptHtmlUpdates({ content }) {
  const set = (html) => {
    const source = document.createElement("div");
    source.innerHTML = html;
    patchChildren(content, source);
  };
  Object.defineProperty(content, "innerHTML", { set, configurable: true });
  return () => delete content.innerHTML;
}

// Return the views of the updated widgets that have been rendered. Awaiting the others could let the page paint.
async function listViews(manager, updates) {
  const views = [];
  for (const modelId of new Set(updates.map(([modelId]) => modelId))) {
    if (!manager.has_model(modelId)) continue;
    const model = await manager.get_model(modelId);
    for (const view of Object.values(model.views ?? {})) view.then((result) => views.push(result));
  }
  await Promise.resolve();
  return views;
}

async function applyBatch(manager, updates, buffers) {
  const views = await listViews(manager, updates);
  for (const { model, parent } of views) {
    // bqplot rebuilds its legend after each mark's update, although no mark is in it.
    if (parent?.update_legend && !model.get("display_legend")) model.off("data_updated", parent.update_legend);
  }
  const htmlViews = views.filter((view) => view.model.get("_view_name") === "HTMLView" && view.content);
  const finalizers = [
    ...views.filter(isPlainLineView).map(deferLineDrawing),
    ...htmlViews.map(interceptHtmlUpdates),
    skipTransitions(views),
  ];
  const figureIds = [];
  try {
    for (const [modelId, data] of updates) {
      const modelBuffers = buffers.splice(0, data.buffer_paths.length);
      if (!manager.has_model(modelId)) continue;
      await applyUpdate(manager, modelId, data, modelBuffers).catch(console.error);
      if ("fig_margin" in data.state) figureIds.push(modelId);
    }
  } finally {
    for (const finalize of finalizers) finalize();
  }
  for (const figureId of figureIds) await applyMargins(manager, figureId);
}

async function initialize({ model }) {
  const manager = model.widget_manager;
  // Batches are addressed to the box, because anywidget drops every message to a model that was slow to load.
  const box = await manager.get_model(model.get("box_id"));
  if (!manager.has_model || !box._handle_comm_msg) return;
  let queue = Promise.resolve();
  box.on("msg:custom", ({ updates }, buffers) => {
    if (updates) queue = queue.then(() => applyBatch(manager, updates, [...(buffers ?? [])])).catch(console.error);
  });
  const reportReady = () => box.send({ event: "receiver_ready" });
  model.on("change:fetch_count", reportReady);
  reportReady();
}

// Returning the promise would make anywidget time out while a loading page builds the box.
export default { initialize: (context) => void initialize(context) };
