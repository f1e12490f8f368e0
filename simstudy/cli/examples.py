import click


@click.command("examples")
def command() -> None:
    """List the lessons and published studies that come with simstudy."""
    from simstudy.workflows.examples import lessons, published

    text = click.HelpFormatter()
    for heading, examples in (("Lessons, in teaching order", lessons()), ("Published studies", published())):
        if examples:
            with text.section(heading):
                text.write_dl([(example.name, example.title) for example in examples])
    click.echo(f"{text.getvalue()}\nCopy one here with: simstudy new NAME")
