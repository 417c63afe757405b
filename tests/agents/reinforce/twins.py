"""Slow, literal REINFORCE in torch on the Gymnasium environment, and reward rates from a Markov chain."""

import itertools
from typing import NamedTuple

import numpy as np
import torch
from torch.distributions import Categorical

from pmt_ray.agents.reinforce.network import layer_views
from pmt_ray.agents.reinforce.settings import BASELINES
from pmt_ray.envs.cube import CubeEnv


class Episode(NamedTuple):
    observations: list
    actions: list
    rewards: list
    behaviour: list


def torch_policy(weights):
    layers = layer_views(weights)
    linear, relu = torch.nn.Linear, torch.nn.ReLU
    policy = torch.nn.Sequential(linear(layers[0].shape[1], 100), relu(), linear(100, 100), relu(), linear(100, 6))
    with torch.no_grad():
        for parameter, values in zip(policy.parameters(), layers, strict=True):
            parameter.copy_(torch.tensor(values))
    return policy


@torch.no_grad()
def play(policy, env, observation, most_steps, rng):
    episode, over = Episode([], [], [], []), False
    while not over and len(episode.actions) < most_steps:
        chances = torch.softmax(policy(torch.from_numpy(observation)), 0).numpy()
        action = min(int(np.searchsorted(chances.cumsum(), rng.random(), side="right")), 5)
        following, reward, arrived, out_of_time, _ = env.step(action)
        for column, value in zip(episode, (observation, action, reward, chances[action]), strict=True):
            column.append(value)
        observation, over = following, arrived or out_of_time
    return episode


def loss_of(policy, episode, how, replayed=False):
    moves = Categorical(logits=policy(torch.from_numpy(np.array(episode.observations))))
    log_chances = moves.log_prob(torch.tensor(episode.actions))
    corrections = np.ones(len(episode.actions))
    if replayed:
        corrections = np.minimum(1, log_chances.detach().exp().numpy() / np.array(episode.behaviour))
    returns = list(episode.rewards)
    for time in reversed(range(len(returns) - 1)):
        returns[time] += how.discount * corrections[time + 1] * returns[time + 1]
    advantages = np.array(returns)
    if BASELINES[how.baseline] != "none":
        advantages -= advantages.mean()
    if BASELINES[how.baseline] == "standardize":
        advantages /= advantages.std() + 1e-8
    loss = -(torch.tensor(corrections * advantages) * log_chances).sum()
    return loss - how.entropy * moves.entropy().sum() if how.entropy else loss


def train(policy, progression, course, how, rng):
    """Gives every episode. It takes its random numbers in the same order as the compiled learner."""
    env = CubeEnv(
        progression.size, len(progression.goals), course.tau or "episode", progression.switching, course.episode_cap
    )
    optimizer = torch.optim.Adam(policy.parameters(), lr=how.lr)
    episodes, reservoir, steps = [], [], 0
    while steps < course.steps:
        observation, _ = env.reset(seed=None if episodes else progression.seed)
        episode = play(policy, env, observation, course.steps - steps, rng)
        loss = loss_of(policy, episode, how)
        for _ in range(how.replays if reservoir else 0):
            loss = loss + loss_of(policy, reservoir[int(rng.random() * len(reservoir))], how, replayed=True)
        episodes.append(episode)
        if len(reservoir) < how.reservoir:
            reservoir.append(episode)
        elif how.reservoir and (place := int(rng.random() * len(episodes))) < how.reservoir:
            reservoir[place] = episode
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        steps += len(episode.actions)
    return episodes


def stationary_rate(chances_at, size, goal, episode_cap):
    """The mean reward under the stationary distribution of the chain on (steps into the episode, cell)."""
    cells = list(itertools.product(range(size), repeat=3))
    states = {state: index for index, state in enumerate(itertools.product(range(episode_cap), cells))}
    chances = {cell: chances_at(cell, goal) for cell in cells}
    matrix, rewards = np.zeros((len(states), len(states))), np.zeros(len(states))
    for (time, cell), index in states.items():
        for chance, shift in zip(chances[cell], np.kron(np.eye(3, dtype=int), [[-1], [1]]), strict=True):
            target = tuple(np.clip(cell + shift, 0, size - 1))
            over = target == goal or time + 1 == episode_cap
            matrix[index, 0 if over else states[time + 1, target]] += chance
            rewards[index] += chance * (np.abs(np.subtract(target, goal)).sum() < np.abs(np.subtract(cell, goal)).sum())
    return np.linalg.solve((np.eye(len(states)) - matrix + 1).T, np.ones(len(states))) @ rewards


def chances_of(weights, size):
    policy = torch_policy(weights).double()

    def chances_at(cell, goal):
        observation = torch.eye(size, dtype=torch.float64)[[*cell, *goal]].ravel()
        return torch.softmax(policy(observation), 0).detach().numpy()

    return chances_at
