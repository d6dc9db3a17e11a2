"""Continues a text with distilgpt2, and prints each word as it comes."""

import argparse

from decoders import (
    MOST_TOKENS,
    NarrowDecoder,
    ToyDecoder,
    continued,
    load_tokenizer,
    load_weights,
    top_k,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="A compiler is a program that")
    parser.add_argument("--tokens", type=int, default=40, help="the most tokens to add (default: %(default)s)")
    parser.add_argument("--top-k", type=int, default=1, help="draw from so many of the likeliest tokens (default: 1)")
    parser.add_argument("--temperature", type=float, default=1, help="a higher one evens the odds (default: 1)")
    parser.add_argument("--seed", type=int, help="makes the draws repeatable")
    parser.add_argument("--bf16", action="store_true", help="round the weights to 16 bits, which is faster")
    options = parser.parse_args()
    if options.top_k < 1 or not options.temperature > 0 or (options.seed or 0) < 0:
        parser.error("--top-k and --temperature must be positive, and --seed not negative")
    tokenizer = load_tokenizer()
    prompt = tokenizer.encode(options.prompt).ids
    if not 0 < len(prompt) <= MOST_TOKENS:
        parser.error(f"the prompt has {len(prompt)} tokens, and the model takes from 1 to {MOST_TOKENS}")

    print(options.prompt, end="", flush=True)
    # A character may be split between tokens.
    stream = tokenizer.decode_stream(skip_special_tokens=True)
    decoder = (NarrowDecoder if options.bf16 else ToyDecoder)(load_weights())
    count = min(options.tokens, MOST_TOKENS + 1 - len(prompt))
    for token in continued(decoder, prompt, count, top_k(options.top_k, options.temperature, options.seed)):
        if token == tokenizer.token_to_id("<|endoftext|>"):
            break
        print(stream.step(token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
