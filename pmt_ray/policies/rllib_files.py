"""Reading the pickles of an RLlib checkpoint. Without trust, they may name only what an ordinary checkpoint needs."""

import base64
import io
import pickle
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from pmt_ray.errors import InputError
from pmt_ray.hashing import digest
from pmt_ray.policies.inert_pickle import ARRAY_PARTS
from pmt_ray.policies.protocol import HOW_TO_TRUST

_DATA = (
    *ARRAY_PARTS,
    "gymnasium.spaces.box.Box",
    "gymnasium.spaces.dict.Dict",
    "gymnasium.spaces.discrete.Discrete",
    "gymnasium.spaces.multi_binary.MultiBinary",
    "gymnasium.spaces.multi_discrete.MultiDiscrete",
    "gymnasium.spaces.tuple.Tuple",
    # A space carries its generator.
    "numpy.random._pcg64.PCG64",
    "numpy.random._pickle.__bit_generator_ctor",
    "numpy.random._pickle.__generator_ctor",
    "numpy.random.bit_generator.SeedSequence",
    "numpy.random.bit_generator.__pyx_unpickle_SeedSequence",
    "torch.device",
)
_MODULES = (
    "appo.torch.default_appo_torch_rl_module.DefaultAPPOTorchRLModule",
    "dqn.dqn_catalog.DQNCatalog",
    "dqn.torch.default_dqn_torch_rl_module.DefaultDQNTorchRLModule",
    "ppo.ppo_catalog.PPOCatalog",
    "ppo.torch.default_ppo_torch_rl_module.DefaultPPOTorchRLModule",
    "sac.sac_catalog.SACCatalog",
    "sac.torch.default_sac_torch_rl_module.DefaultSACTorchRLModule",
)
_CONNECTORS = (
    "common.add_observations_from_episodes_to_batch.AddObservationsFromEpisodesToBatch",
    "common.add_states_from_episodes_to_batch.AddStatesFromEpisodesToBatch",
    "common.add_time_dim_to_batch_and_zero_pad.AddTimeDimToBatchAndZeroPad",
    "common.batch_individual_items.BatchIndividualItems",
    "common.frame_stacking.FrameStacking",
    "common.numpy_to_tensor.NumpyToTensor",
    "common.tensor_to_numpy.TensorToNumpy",
    "env_to_module.env_to_module_pipeline.EnvToModulePipeline",
    "env_to_module.mean_std_filter.MeanStdFilter",
    "env_to_module.prev_actions_prev_rewards.PrevActionsPrevRewards",
    "env_to_module.write_observations_to_episodes.WriteObservationsToEpisodes",
    "module_to_env.get_actions.GetActions",
    "module_to_env.listify_data_for_vector_env.ListifyDataForVectorEnv",
    "module_to_env.module_to_env_pipeline.ModuleToEnvPipeline",
    "module_to_env.normalize_and_clip_actions.NormalizeAndClipActions",
    "module_to_env.remove_single_ts_time_rank_from_batch.RemoveSingleTsTimeRankFromBatch",
    "module_to_env.unbatch_to_individual_items.UnBatchToIndividualItems",
)
# This one has moved, and a checkpoint may be from either side of that.
_FLATTENERS = [f"ray.rllib.connectors.{home}.flatten_observations" for home in ("common", "env_to_module")]
_ORDINARY = frozenset(
    {
        *_DATA,
        *(f"ray.rllib.algorithms.{name}" for name in _MODULES),
        *(f"ray.rllib.connectors.{name}" for name in _CONNECTORS),
        "ray.rllib.core.rl_module.default_model_config.DefaultModelConfig",
        "pmt_ray.policies.rllib_pixels.PreparePixels",
    }
)


class CheckpointReader:
    def __init__(self, trust: bool):
        self._trust = trust
        # Of each file that was read, and of the user's own code that those name.
        self.digests: list[str] = []

    @contextmanager
    def reading(self, path: Path) -> Iterator[Any]:
        """The content of a pickle. A failure to use it is blamed on the file too."""
        try:
            content = path.read_bytes()
            self.digests.append(digest(content))
            yield _Unpickler(content, path, self._trust, self.digests).load()
        except InputError:
            raise
        except Exception as error:  # A damaged pickle can raise almost anything.
            if path.with_suffix(".msgpack").is_file():
                raise InputError(f"{path.parent} was saved with msgpack. Save it without use_msgpack.") from None
            if not path.exists():
                raise InputError(f"{path} is missing. Copy the checkpoint's whole folder.") from None
            cause = str(error).partition("\n")[0]
            advice = (
                "Install the code that it names, or put that beside the study file."
                if isinstance(error, ImportError) and not str(error.name).startswith("ray.")
                else "Copy the checkpoint again, or save it with this version of Ray."
            )
            raise InputError(f"{path} cannot be read ({type(error).__name__}: {cause}). {advice}") from error


def plain_filter_state(state: dict[Any, Any]) -> dict[Any, Any]:
    """A MeanStdFilter's state, if its arrays hold only numbers. They are packed as text, which RLlib would unpickle."""
    saved = dict(state[None])
    saved["running_stats"] = [dict(moments) for moments in saved["running_stats"]]
    for moments in saved["running_stats"]:
        for key in moments.keys() - {"num_pushes", "num_pushes_delta"}:
            np.load(io.BytesIO(zlib.decompress(base64.b64decode(moments[key]))), allow_pickle=False)
    return {None: saved}


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, path: Path, trust: bool, digests: list[str]):
        super().__init__(io.BytesIO(content))
        self._path, self._trust, self._digests = path, trust, digests

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")  # NumPy 1's name for it
        if module in _FLATTENERS and name == "FlattenObservations":
            return super().find_class(next(filter(find_spec, _FLATTENERS)), name)
        if f"{module}.{name}" in _ORDINARY:
            return super().find_class(module, name)
        if not self._trust:
            raise InputError(
                f"{self._path} names {module}.{name}, which an ordinary checkpoint does not need and which could run "
                f"any code. If the checkpoint is your own, {HOW_TO_TRUST}."
            )
        found = super().find_class(module, name)
        if code := getattr(sys.modules.get(module), "__file__", None):
            self._digests.append(digest(Path(code).read_bytes()))
        return found
