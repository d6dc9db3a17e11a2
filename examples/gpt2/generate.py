"""Continues a text with distilgpt2, and prints each word as it comes."""

import argparse

from decoders import MOST_TOKENS, ToyDecoder, greedy, load_tokenizer, load_weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="A compiler is a program that")
    parser.add_argument("--tokens", type=int, default=40, help="the most tokens to add (default: %(default)s)")
    options = parser.parse_args()
    tokenizer = load_tokenizer()
    prompt = tokenizer.encode(options.prompt).ids
    if not 0 < len(prompt) <= MOST_TOKENS:
        parser.error(f"the prompt has {len(prompt)} tokens, and the model takes from 1 to {MOST_TOKENS}")

    print(options.prompt, end="", flush=True)
    # A character may be split between tokens.
    stream = tokenizer.decode_stream(skip_special_tokens=True)
    for token in greedy(ToyDecoder(load_weights()), prompt, min(options.tokens, MOST_TOKENS + 1 - len(prompt))):
        if token == tokenizer.token_to_id("<|endoftext|>"):
            break
        print(stream.step(token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
