"""Tiny encoders with random weights, saved as `transformers` publishes them."""

import torch

from dsn_speech.core.features import computed
from dsn_speech.core.settings import FeatureSettings
from dsn_speech.formats.audio import Waveform
from dsn_speech.frontends.kinds import design_front_end

WIDTH = 64
LAYERS = 3


def saved(model, folder):
    """With biases and norms that are not 0 and 1, and weights that float16 holds exactly."""
    with torch.no_grad():
        for weight in model.parameters():
            if weight.ndim == 1:
                weight += 0.1 * torch.randn_like(weight)
            weight.copy_(weight.half())
    model.save_pretrained(folder)
    return model.eval()


def tiny_whisper(folder):
    import transformers

    torch.manual_seed(0)
    config = transformers.WhisperConfig(
        d_model=WIDTH,
        encoder_layers=LAYERS,
        encoder_attention_heads=2,
        encoder_ffn_dim=96,
        decoder_layers=1,
        decoder_attention_heads=2,
        decoder_ffn_dim=8,
        vocab_size=8,
        max_target_positions=8,
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
        decoder_start_token_id=1,
        init_std=0.08,
    )
    return saved(transformers.WhisperForConditionalGeneration(config), folder).model.encoder


def tiny_wav2vec(folder, architecture="Wav2Vec2ForCTC", **keys):
    import transformers

    torch.manual_seed(0)
    kind = getattr(transformers, architecture)
    config = kind.config_class(
        hidden_size=WIDTH,
        num_hidden_layers=LAYERS,
        num_attention_heads=2,
        intermediate_size=96,
        conv_dim=(16,) * 7,
        num_conv_pos_embeddings=16,
        num_conv_pos_embedding_groups=4,
        **keys,
    )
    return saved(kind(config), folder).base_model


def front_end_of(folder, **keys):
    settings = {"kind": "encoder", "encoder": str(folder), "encoder_precision": "float32"}
    return design_front_end(FeatureSettings(**settings | keys))


def features_of(front_end, samples, rate=16000):
    (features,) = computed([front_end.analyse(Waveform(samples, rate)).features])
    return features.float()


def distance(ours, reference):
    """As a share of how far the reference's frames lie from their mean."""
    return float((ours - reference).norm() / (reference - reference.mean(dim=0)).norm())
