import click


@click.command("examples")
def command() -> None:
    """List the lessons and other studies that come with simstudy."""
    from simstudy.workflows.examples import lessons, published, research, starters

    text = click.HelpFormatter()
    groups = {
        "Lessons, in teaching order": lessons(),
        "Starting points for common jobs": starters(),
        "Published studies": published(),
        "Patterns for research": research(),
    }
    for heading, examples in groups.items():
        if examples:
            with text.section(heading):
                text.write_dl([(example.name, example.title) for example in examples])
    click.echo(f"{text.getvalue()}\nCopy one here with: simstudy new NAME")
