/* Single precision in C++: a pyramid of boxes under a hail of balls. */
#include <box2d/box2d.h>
#include <cstdio>

static void add_body(b2World &world, const b2Shape &shape, b2BodyType type, float x, float y)
{
    b2BodyDef definition;
    definition.type = type;
    definition.position.Set(x, y);
    world.CreateBody(&definition)->CreateFixture(&shape, 5);
}

int main()
{
    b2World world(b2Vec2(0, -10));
    world.SetAllowSleeping(false);
    b2PolygonShape ground, box;
    ground.SetAsBox(500, 1);
    box.SetAsBox(.5f, .5f);
    b2CircleShape ball;
    ball.m_radius = .2f;

    add_body(world, ground, b2_staticBody, 0, -1);
    for (int row = 0; row < 24; row++)
        for (int column = row; column < 24; column++)
            add_body(world, box, b2_dynamicBody, column * 1.125f - row * .5625f, .5f + row);
    for (int step = 0; step < 900; step++) {
        if (step % 10 == 0) add_body(world, ball, b2_dynamicBody, step % 27, 30);
        world.Step(1.f / 60, 8, 3);
    }

    double height = 0;
    for (const b2Body *body = world.GetBodyList(); body; body = body->GetNext())
        height += body->GetPosition().y;
    printf("%d %.6f\n", world.GetContactCount(), height);
}
