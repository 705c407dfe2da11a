// Removes the descendants of some boxes from the state that the widget manager saves in the notebook.
// They display a row's label, values and outcome, which the user has not chosen to share.

const BOX_IDS = Symbol.for("effect_widgets.filteredBoxIds");

function removeModels(models, references) {
  for (const [, modelId] of JSON.stringify(references).matchAll(/"IPY_MODEL_(\w+)"/g)) {
    const model = models[modelId];
    delete models[modelId];
    if (model) removeModels(models, model.state);
  }
}

function emptyBoxes(savedState, boxIds) {
  for (const boxId of boxIds) {
    const box = savedState.state[boxId]?.state;
    if (box?.children) {
      removeModels(savedState.state, box.children);
      box.children = [];
    }
  }
  return savedState;
}

function wrapManager(manager) {
  const boxIds = new Set();
  const { get_state: getState, get_state_sync: getStateSync } = manager;
  if (getState) manager.get_state = async (options) => emptyBoxes(await getState.call(manager, options), boxIds);
  if (getStateSync) manager.get_state_sync = (options) => emptyBoxes(getStateSync.call(manager, options), boxIds);
  return boxIds;
}

function initialize({ model }) {
  const manager = model.widget_manager;
  manager[BOX_IDS] ??= wrapManager(manager);
  manager[BOX_IDS].add(model.get("box_id"));
}

export default { initialize };
