"""Each command's summary and examples. The examples run, in this order, on the files of `demo --keep`."""

COMMANDS = {
    "demo": ("Learn from built-in samples and show the results.", "demo --keep ."),
    "learn": (
        "Learn from files or standard input.",
        "learn shop.db baskets.csv",
        "learn churn.db customers.csv --target churn=yes",
        "learn news.db news.jsonl",
        "learn plans.db customers.csv --format table --by plan",
    ),
    "run": (
        "Learn from Kafka topics, as a daemon.",
        "run orders.db --kafka 127.0.0.1:19092 --topic orders --format baskets --window all",
    ),
    "serve": ("Serve a model's API and report over HTTP, without learning.", "serve shop.db --listen 127.0.0.1:9465"),
    "status": ("Show what a model holds.", "status shop.db"),
    "rejects": ("List the records that could not be learned, and why.", "rejects shop.db --output csv"),
    "itemsets": ("List the frequent itemsets.", "itemsets shop.db --maximal"),
    "rules": ("List the rules.", "rules shop.db --then pasta --sort lift", "rules news.db --then citizen_of"),
    "recommend": ("Suggest items for a basket, each with its reason.", "recommend shop.db pasta"),
    "changes": ("List the items and rules that emerged, faded or shifted.", "changes shop.db --since 500"),
    "segments": (
        "List the segments, or the items and rules in which one differs from the rest.",
        "segments plans.db",
    ),
    "tune": ("Search for the parameters that give the best class rules or conjunctions.", "tune churn.db --beta 2"),
    "predict": ("Classify records, each with its deciding rule.", "predict churn.db customers.csv"),
    "infer": (
        "Infer the facts that documents leave out, without learning from them.",
        "infer news.db today.jsonl --explain",
    ),
    "query": (
        "Find inferred facts in the model's documents or graph.",
        "query news.db --predicate citizen_of --object Peru",
    ),
    "check": (
        "Find stated facts that are probably wrong, or say how likely some given facts are.",
        "check news.db --limit 5",
    ),
    "review": (
        "Pick the documents or facts most worth reviewing, or a graph's synonyms to join.",
        "review news.db --limit 5",
        "review news.db --facts --output csv > verdicts.csv",
    ),
    "evaluate": ("Score a model on records that it has not learned.", "evaluate shop.db"),
    "export": (
        "Write the rules for another tool.",
        "export news.db --to problog > rules.pl",
        "export churn.db --to sql > churn.sql",
    ),
    "import": ("Add first-order rules written by hand or by another tool.", "import mine.db rules.pl"),
    "report": ("Write the rules and their charts as one HTML page.", "report shop.db shop.html"),
    "backup": ("Copy a model, even while it is being written.", "backup shop.db shop-backup.db"),
    "verify": ("Check the whole of a model's file for damage.", "verify shop-backup.db"),
    "restore": ("Put a backup in a model's place.", "restore shop-backup.db shop.db"),
    "seek": (
        "Move the position from which a stopped daemon will read a partition.",
        "seek orders.db --topic orders --partition 0 --offset 0",
    ),
    "combine": ("Join the models of shards into the rules of their whole stream.", "combine all.db shop.db orders.db"),
    "wordnet": ("Set up WordNet, which compares the words of predicates.", "wordnet"),
    "completion": ("Print a script that makes a shell complete commands and options.", "completion bash > complete.sh"),
}

SHARED_MODULES = {
    "maintenance": ("status", "rejects", "backup", "verify", "restore", "seek", "combine"),
    "associations": ("itemsets", "recommend", "changes", "segments"),
    "classes": ("tune", "predict"),
    "exchange": ("export", "import"),
    "setup": ("wordnet", "completion"),
}
"""Short commands share these. Any other is in the module of its own name."""
