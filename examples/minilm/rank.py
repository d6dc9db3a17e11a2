"""Ranks sentences by how close their meaning is to a query's."""

import argparse

from encoders import ToyEncoder, tokenize, weights_path

QUERY = "How do I make my program run faster?"
SENTENCES = [
    "The soup needs another pinch of salt.",
    "Profile the code first, then optimise its hottest loop.",
    "She ran the last mile faster than the first.",
    "Our train leaves from platform four.",
]


def rank(query: str, sentences: list[str]) -> list[tuple[float, str]]:
    """Gives each sentence with its cosine similarity to the query, the closest first."""
    vectors = ToyEncoder(weights_path()).embed(*tokenize([query, *sentences]))
    similarities = vectors[1:] @ vectors[0]
    return sorted(zip(similarities.tolist(), sentences, strict=True), reverse=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default=QUERY)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    options = parser.parse_args()
    print(options.query)
    for similarity, sentence in rank(options.query, options.sentences):
        print(f"{similarity:6.3f}  {sentence}")


if __name__ == "__main__":
    main()
