"""PyTorch modules."""

from effect_widgets._typing import NativeTable
from effect_widgets.models.adapters._base import ModelAdapter, PredictFunction
from effect_widgets.models.arrays import RawPredictions, convert_to_network_input


class TorchAdapter(ModelAdapter):
    """A PyTorch module, which is called in evaluation mode."""

    is_library_model = True
    priority = 10

    def get_predict_function(self) -> PredictFunction:
        return getattr(self.estimator, "predict", self._call_module)

    def format_predict_call(self) -> str:
        if hasattr(self.estimator, "predict"):
            return super().format_predict_call()
        return "model(torch.tensor(np.asarray(X, float)).to(next(model.parameters())))"

    def _call_module(self, X: NativeTable) -> RawPredictions:
        """Call the module on ``X`` as a tensor with the dtype and device of its parameters."""
        import torch

        float_parameters = (parameter for parameter in self.estimator.parameters() if parameter.is_floating_point())
        reference = next(float_parameters, torch.empty(0))
        return self.estimator(torch.tensor(convert_to_network_input(X), dtype=reference.dtype, device=reference.device))

    def wrap_in_inference_mode(self, predict: PredictFunction) -> PredictFunction:
        module = self.estimator
        if not hasattr(module, "eval"):  # For example, a tensor that the user's function references.
            return predict

        def predict_in_eval_mode(X: NativeTable) -> RawPredictions:
            import torch

            training_flags = [(submodule, submodule.training) for submodule in module.modules()]
            try:
                module.eval()
                with torch.no_grad():
                    return predict(X)
            finally:
                for submodule, is_training in training_flags:
                    submodule.training = is_training

        return predict_in_eval_mode


ADAPTER_CLASS = TorchAdapter
