"""NumPyro fits a logistic regression from minibatches. It draws them in another way on an
accelerator, and it asks for the CPU by name."""

import jax
import numpy as np
import numpyro
from numpyro import distributions, infer

numpyro.set_platform("cpu")
numpyro.enable_x64()
random = np.random.default_rng(0)
features = random.standard_normal((100_000, 12))
labels = features @ np.linspace(-1, 1, 12) + random.logistic(size=len(features)) > 0


def model(features, labels):
    weights = numpyro.sample("weights", distributions.Normal().expand([12]).to_event())
    with numpyro.plate("rows", len(features), subsample_size=100) as rows:
        odds = distributions.Bernoulli(logits=features[rows] @ weights)
        numpyro.sample("labels", odds, obs=labels[rows])


guide = infer.autoguide.AutoNormal(model)
svi = infer.SVI(model, guide, numpyro.optim.Adam(0.01), infer.Trace_ELBO())
data = jax.device_put((features, labels))
result = svi.run(jax.random.key(0), 2000, *data, progress_bar=False)
print(*guide.median(result.params)["weights"])
