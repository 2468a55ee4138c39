"""Kaggle's house prices: the RMSE of log price over 5 folds, and a submission file.

--data-dir is the folder with train.csv and test.csv, of Dean De Cock's Ames housing data.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import OUT, panels, run, save_figure
from house_tables import read_tables

import tinygrad_mlp as torch
from tinygrad_mlp import models, nn, optim, training
from tinygrad_mlp.files import write_atomically


def fit_encoder(houses):
    """A function from houses to features. All that it knows, it learns from these houses."""
    numeric = houses.select_dtypes("number").columns
    skewed = numeric[houses[numeric].skew() > 0.75]  # areas, mostly: a few are huge

    def numbers(table):
        values = table[numeric].copy()
        values[skewed] = np.arcsinh(values[skewed])  # a logarithm that also takes 0
        return values

    def one_hot(table):
        words = table.drop(columns=numeric).fillna("na")
        return words if words.empty else pd.get_dummies(words)

    mean, std = numbers(houses).mean(), numbers(houses).std()
    categories = one_hot(houses).columns

    def encode(table):
        scaled = ((numbers(table) - mean) / std.where(std > 0)).fillna(0).clip(-3, 3)
        flags = one_hot(table).reindex(columns=categories, fill_value=False)
        return torch.tensor(np.hstack([scaled, flags]), dtype=torch.float32)

    return encode


def fit_predictor(houses, log_price, epochs):
    """A function from houses to log prices."""
    encode, mean, std = fit_encoder(houses), log_price.mean(), log_price.std(ddof=0) or 1
    x, y = encode(houses), torch.tensor((log_price.to_numpy() - mean) / std).float().unsqueeze(1)
    model = models.MLP([x.shape[1], 128, 1], init="pytorch")
    optimizer = training.make_optimizer(model, "adam", lr=3e-3, weight_decay=3e-3)
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs)
    loss = nn.HuberLoss(delta=0.2)  # a few houses sold for far less than they look worth
    training.fit(model, x, y, epochs=epochs, scheduler=scheduler, loss=loss, progress=False)
    return lambda table: training.predict(model, encode(table)).numpy()[:, 0] * std + mean


def main(data_dir, out=OUT, epochs=60):
    try:
        houses, prices, unsold = read_tables(data_dir)
        folds = training.k_fold(houses, 5, shuffle=False)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    log_price = np.log(prices)

    guesses, scores, predictors = np.empty(len(houses)), [], []
    for fold, (seen, held_out) in enumerate(folds, start=1):
        predictors.append(fit_predictor(houses.iloc[seen], log_price.iloc[seen], epochs))
        guesses[held_out] = predictors[-1](houses.iloc[held_out])
        scores.append(np.sqrt(np.mean((guesses[held_out] - log_price.iloc[held_out]) ** 2)))
        print(f"Fold {fold}: {scores[-1]:.4f} on {len(held_out)} houses")
    print(f"RMSE of log price: {np.mean(scores):.4f} +- {np.std(scores, ddof=1):.4f}")

    (ax,) = panels(1, width=4.6, height=4.2)
    ax.plot(log_price, guesses, ".", markersize=4, alpha=0.5)
    ax.axline([log_price.mean()] * 2, slope=1, color="grey", linewidth=1)
    ax.set(xlabel="log price", ylabel="predicted while held out")
    save_figure(out, "house_prices")

    predicted = np.exp(np.mean([predict(unsold) for predict in predictors], axis=0))
    submission = pd.Series(predicted, unsold.index, name="SalePrice")
    path = Path(out, "submission.csv")
    write_atomically(path, submission.to_csv(float_format="%.0f").encode())
    print(f"Saved {path}, with {len(submission)} prices")
    return scores


if __name__ == "__main__":
    run(main)
