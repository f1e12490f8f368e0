import json

import click


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of study files, for editors."""
    from simstudy.study.schema import json_schema

    click.echo(json.dumps(json_schema(), indent=1))
