//! One linear layer of an MLP.

use burn::module::{
    Content, Devices, Module, ModuleDisplay, ModuleDisplayDefault, ModuleMapper, ModuleVisitor,
    Param,
};
use burn::nn::Linear;
use burn::tensor::{Device, Tensor};

use crate::SpectralLinear;

/// A derived `Module` would put the variant's name into every path, so this one is written out.
#[derive(Clone, Debug)]
pub(super) enum Dense {
    Plain(Linear),
    Spectral(Box<SpectralLinear>),
}

macro_rules! with_layer {
    ($dense:expr, $layer:ident => $body:expr) => {
        match $dense {
            Dense::Plain($layer) => $body,
            Dense::Spectral($layer) => $body,
        }
    };
}

macro_rules! map_layer {
    ($dense:expr, $layer:ident => $body:expr) => {
        match $dense {
            Dense::Plain($layer) => Dense::Plain($body),
            Dense::Spectral($layer) => Dense::Spectral(Box::new($body)),
        }
    };
}

impl Dense {
    /// The weight and the bias for one forward pass.
    pub(super) fn tensors(&self) -> (Tensor<2>, Option<Tensor<1>>) {
        match self {
            Self::Plain(layer) => (layer.weight.val(), layer.bias.as_ref().map(Param::val)),
            Self::Spectral(layer) => layer.tensors(),
        }
    }
}

impl Module for Dense {
    fn collect_devices(&self, devices: Devices) -> Devices {
        with_layer!(self, layer => layer.collect_devices(devices))
    }

    fn fork(self, device: &Device) -> Self {
        map_layer!(self, layer => layer.fork(device))
    }

    fn to_device(self, device: &Device) -> Self {
        map_layer!(self, layer => layer.to_device(device))
    }

    fn train(self) -> Self {
        map_layer!(self, layer => layer.train())
    }

    fn valid(&self) -> Self {
        map_layer!(self, layer => layer.valid())
    }

    fn materialize(self) -> Self {
        map_layer!(self, layer => layer.materialize())
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        with_layer!(self, layer => layer.visit(visitor));
    }

    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        map_layer!(self, layer => layer.map(mapper))
    }
}

impl ModuleDisplayDefault for Dense {
    fn content(&self, content: Content) -> Option<Content> {
        match self {
            Self::Plain(layer) => content.add_single(layer).optional(),
            Self::Spectral(layer) => content.add_single(&**layer).optional(),
        }
    }
}

impl ModuleDisplay for Dense {}
